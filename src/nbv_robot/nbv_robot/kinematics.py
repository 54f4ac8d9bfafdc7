"""An arm as it is set up: its stow pose, its cable limits, and how near it is to tipping."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull, KDTree, QhullError

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.geometry import look_at
from nbv_robot.chain import AXIS_LEVER_M, Chain
from nbv_robot.collisions import Collisions
from nbv_robot.description import Description

R_BODY_OPTICAL = np.array([[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])
LIMIT_MARGIN = 0.02  # goals stay this far inside joint limits, so that overshoot never hits one
SOLUTIONS = 12  # tried for each pose: half of them near the stow pose, and half anywhere
_GUESS_COUNT = 6000
_STOW_LEVER_M = 0.06  # weighs a radian from the stow pose against a metre of position
_STOW_TRIES = 300


class Kinematics(Chain):
    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self._description = description
        self.require_optical(self.camera_link)
        self._stated_stow = description.stated_stow()
        if self._stated_stow is not None and not set(self.joints) <= set(self._stated_stow):
            raise InputError(
                f"{self.camera_link} is moved by the joints {self.joints}, "
                f"but the stow pose sets {list(self._stated_stow)}"
            )
        if unknown := description.cable_limits.keys() - set(self.joints):
            raise InputError(f"cable_limits names {sorted(unknown)}; the joints are {self.joints}")
        self._ground = _outline(description.contacts) if description.mobile else None
        if description.mobile and not sum(inertia.mass for inertia in self.model.inertias) > 0:
            raise InputError("the URDF has no masses, so tipping cannot be ruled out: add them")

    @cached_property
    def collisions(self) -> Collisions:
        return Collisions(self._description, self)

    @cached_property
    def stow(self) -> FloatArray:
        """The parking pose. If none is stated: drawn in, with the camera raised and facing the
        table."""
        low, high = self._stated_limits
        if self._stated_stow is None:
            return self._derived_stow(low + 10 * LIMIT_MARGIN, high - 10 * LIMIT_MARGIN)
        stow = np.array([self._stated_stow[name] for name in self.joints])
        for name, value, least, most in zip(self.joints, stow, low, high, strict=True):
            if not least <= value <= most:
                raise InputError(
                    f"the stow pose puts {name} at {value:g}, outside {least:.3f} to {most:.3f} rad"
                )
        return stow

    @property
    def stow_positions(self) -> dict[str, float]:
        return dict(zip(self.joints, self.stow.tolist(), strict=True))

    @cached_property
    def cable_limits(self) -> tuple[FloatArray, FloatArray]:
        """The stated limits, within half a turn of the stow pose, so that no cable is wound up."""
        low, high = self._stated_limits
        half_turn = np.where(self.turns, math.pi, np.inf)
        return np.maximum(low, self.stow - half_turn), np.minimum(high, self.stow + half_turn)

    @cached_property
    def reach(self) -> float:
        """About the farthest that the camera gets from the first joint."""
        low, high = self._stated_limits
        q = np.random.default_rng(0).uniform(low, high, (2000, len(low)))
        offsets = self.camera_pose(q)[:, :3, 3] - self.body_poses(q[:1])[0, 1, :3, 3]
        return float(np.linalg.norm(offsets, axis=1).max())

    def unwrapped(self, q: FloatArray) -> FloatArray:
        """Reported positions, with each continuous joint brought to within half a turn of stow."""
        return np.where(self.is_endless, self._nearest_turn(q), q)

    def require_optical(self, link: str) -> None:
        """Refuse a camera's body frame (x forward), which is known by its optical child."""
        advice = "which looks along x; use the optical frame, which looks along z"
        if link not in self.links:
            if link.endswith("camera_link"):
                raise InputError(f"{link} is the camera's body frame, {advice}")
            return
        body = self.model.frames[self._frame_id(link)]
        for other in (self.model.frames[self._frame_id(name)] for name in self.links):
            turn = body.placement.rotation.T @ other.placement.rotation
            is_rigid = other.parentJoint == body.parentJoint
            if (
                is_rigid
                and "optical" in other.name
                and np.allclose(turn, R_BODY_OPTICAL, atol=0.05)
            ):
                raise InputError(f"{link} is the camera's body frame, {advice}: {other.name}")

    def tipping_margin(self, q: FloatArray) -> FloatArray:
        """How far inside its ground contacts the centre of mass is, for (…, joints)."""
        if self._ground is None:
            return np.full(np.shape(q)[:-1], np.inf)
        poses = self.body_poses(np.reshape(q, (-1, len(self.joints))))
        moment = np.einsum("nbij,bj->ni", poses, self._moments)
        outside = moment[:, :2] / moment[:, 3:] @ self._ground[:, :2].T + self._ground[:, 2]
        return -outside.max(axis=1).reshape(np.shape(q)[:-1])

    def solutions(self, poses: FloatArray) -> FloatArray:
        """(N, SOLUTIONS, joints) answers of `solve` for (N, 4, 4) poses, NaN where one failed.

        They are within the URDF's limits, and may be outside the cable limits.
        """
        guesses, anywhere, near_stow = self._guesses
        wanted, half = _position_and_axis(poses), SOLUTIONS // 2
        answers = np.full((len(poses), SOLUTIONS, len(self.joints)), np.nan)
        distances, nearest = anywhere.query(wanted, k=half)
        rows = np.flatnonzero(distances[:, 0] < 0.3 * self.reach)  # the rest are far out of reach
        at_stow = np.pad(wanted[rows], ((0, 0), (0, len(self.joints))))
        starts = guesses[np.hstack([near_stow.query(at_stow, k=half)[1], nearest[rows]])]
        starts[:, 0] = self.stow
        toward = starts.copy()
        toward[:, : half // 2] = self.stow
        # A joint that can make a whole turn is left free, and turned back afterwards.
        is_free = self.turns & (self.upper - self.lower > math.tau - 0.01)
        low, high = self.lower + LIMIT_MARGIN, self.upper - LIMIT_MARGIN
        limits = np.where(is_free, -np.inf, low), np.where(is_free, np.inf, high)
        flat = (-1, len(self.joints))
        q = self.solve(
            poses[rows].repeat(SOLUTIONS, axis=0),
            starts.reshape(flat),
            limits,
            toward.reshape(flat),
        )
        turned = np.where(is_free, self._nearest_turn(q), q)
        q = turned - math.tau * (turned > high) + math.tau * (turned < low)
        q[((q < low) | (q > high)).any(axis=1)] = np.nan
        answers[rows] = q.reshape(starts.shape)
        return answers

    def _nearest_turn(self, q: FloatArray) -> FloatArray:
        return q - math.tau * np.round((q - self.stow) / math.tau)

    @cached_property
    def _stated_limits(self) -> tuple[FloatArray, FloatArray]:
        stated = self._description.cable_limits
        low, high = np.transpose([stated.get(name, (-np.inf, np.inf)) for name in self.joints])
        low, high = np.maximum(low, self.lower), np.minimum(high, self.upper)
        if (narrow := high - low < 2 * LIMIT_MARGIN).any():
            raise InputError(f"the limits of {self.joints[narrow.argmax()]} leave it no travel")
        return low, high

    @cached_property
    def _moments(self) -> FloatArray:
        """(bodies, 4) the mass of each body times its centre of mass, and that mass."""
        model, moments = self.model, np.zeros((len(self.body_joints), 4))
        for joint, inertia in enumerate(model.inertias):
            # Pinocchio gives a joint the mass of every link that is fixed to it.
            frames = (f for f in model.frames if f.parentJoint == joint and f.name in self.links)
            body, T_body_link = self.placement(next(frames).name)
            moments[body] += inertia.mass * T_body_link @ np.r_[inertia.lever, 1]
        return moments

    @cached_property
    def _guesses(self) -> tuple[FloatArray, KDTree, KDTree]:
        low, high = self.cable_limits
        rng, shape = np.random.default_rng(0), (_GUESS_COUNT, len(low))
        guesses = np.vstack(
            [rng.uniform(low, high, shape), np.clip(rng.normal(self.stow, 0.8, shape), low, high)]
        )
        guesses = guesses[(self.body_poses(guesses)[:, 2:, 2, 3] >= 0).all(axis=1)]
        poses = _position_and_axis(self.camera_pose(guesses))
        from_stow = _STOW_LEVER_M * (guesses - self.stow)
        return guesses, KDTree(poses), KDTree(np.hstack([poses, from_stow]))

    def _derived_stow(self, low: FloatArray, high: FloatArray) -> FloatArray:
        middle = np.where(high - low > math.tau, np.clip(0, low, high), (low + high) / 2)
        low, high = np.maximum(low, middle - math.pi), np.minimum(high, middle + math.pi)
        starts = np.random.default_rng(0).uniform(low, high, (_STOW_TRIES, len(low)))
        shoulder = self.body_poses(starts[:1])[0, 1, :3, 3]

        def solved(q: FloatArray, forward: float, up: float, lean: float, pull: bool) -> FloatArray:
            eye = shoulder + self.reach * np.array([forward, 0, up])
            poses = np.tile(look_at(eye, eye + np.array([lean, 0, -1])), (len(q), 1, 1))
            q = self.solve(poses, q, (low, high), np.tile(middle, (len(q), 1)) if pull else None)
            return q[np.isfinite(q[:, 0])]

        # Of the ways to look down at the table, the best has the elbow up and the joints in the
        # middle of their travel. The arm is then drawn in without changing that.
        over = solved(starts, 0.55, 0.25, 0.3, pull=True)
        heights = self.body_poses(over)[:, 1:, 2, 3].mean(axis=1) / self.reach
        cost = np.linalg.norm(over - middle, axis=1) - 30 * heights
        over = over[np.argsort(cost + self.camera_pose(over)[:, 2, 1])]
        least = np.minimum(self.collisions.headroom - 0.02, 0.05)
        for forward, up in ((0.33, 0.42), (0.45, 0.45), (0.55, 0.3)):
            drawn_in = solved(over, forward, up, 0.5, pull=False)
            is_clear = (self.collisions.shape.lowest(self.body_poses(drawn_in)) >= least).all(1)
            for q in drawn_in[is_clear]:
                if not self.collisions.touches(q):
                    return q.round(3)
        raise InputError("no stow pose was found for this arm: give one as `stow` in a profile")


def _position_and_axis(poses: FloatArray) -> FloatArray:
    return np.hstack([poses[:, :3, 3], AXIS_LEVER_M * poses[:, :3, 2]])


def _outline(contacts: Sequence[float]) -> FloatArray:
    """(a, b, c) for each edge round the contacts, with a x + b y + c below zero inside."""
    try:
        return ConvexHull(np.reshape(contacts, (-1, 2))).equations
    except (ValueError, QhullError) as error:
        raise InputError(f"ground_contacts must be x, y pairs round an area: {contacts}") from error
