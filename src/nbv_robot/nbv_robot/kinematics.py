"""Where the camera and the centre of mass are for given joint positions, and the reverse."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from xml.etree import ElementTree

import numpy as np
import pinocchio
from scipy.spatial import ConvexHull, KDTree, QhullError

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_robot.description import Description

R_BODY_OPTICAL = np.array([[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])
LIMIT_MARGIN = 0.02  # goals stay this far inside joint limits, so that overshoot never hits one
_AXIS_LEVER_M = 0.2  # weighs a radian of aim against a metre of position
_GUESS_COUNT = 3000


class Kinematics:
    """The arm of a description. Poses are in the base's frame, and `q` is in `joints` order."""

    def __init__(self, description: Description) -> None:
        urdf, stow = description.urdf_xml(), description.stow_positions()
        try:
            self._model = pinocchio.buildModelFromXML(urdf)
        except ValueError as error:
            raise InputError(f"{description.urdf} is not a valid URDF: {error}") from error
        self._data = self._model.createData()
        self.links = [link.attrib["name"] for link in ElementTree.fromstring(urdf).findall("link")]
        self.base_link = next(f.name for f in self._model.frames if f.name in self.links)
        self.camera_link = description.camera_link
        self._camera = self._frame_id(self.camera_link)
        self.require_optical(self.camera_link)

        chain = self._model.supports[self._model.frames[self._camera].parentJoint]
        self.joints = [self._model.names[i] for i in list(chain)[1:]]
        if not self.joints or not set(self.joints) <= set(stow):
            raise InputError(
                f"{self.camera_link} is moved by the joints {self.joints}, but the state "
                f"{description.stow_state!r} of the group {description.group!r} sets {list(stow)}"
            )
        moving = [self._model.joints[self._model.getJointId(name)] for name in self.joints]
        if any(joint.nq != 1 for joint in moving):
            raise InputError("the arm's joints must be revolute or prismatic, with limits")
        self._q_index = [joint.idx_q for joint in moving]
        self._v_index = [joint.idx_v for joint in moving]
        self._configuration = pinocchio.neutral(self._model)
        self.lower = self._model.lowerPositionLimit[self._q_index]
        self.upper = self._model.upperPositionLimit[self._q_index]
        self.speed_limits = self._model.velocityLimit[self._v_index]
        self.stow = np.array([stow[name] for name in self.joints])

        self._ground = _outline(description.ground_contacts) if description.mobile else None
        if description.mobile and not pinocchio.computeTotalMass(self._model) > 0:
            raise InputError("the URDF has no masses, so tipping cannot be ruled out: add them")

    def link_pose(self, q: FloatArray, link: str) -> FloatArray:
        """T_base_link."""
        return self._pose(q, self._frame_id(link))

    def camera_pose(self, q: FloatArray) -> FloatArray:
        """T_base_camera."""
        return self._pose(q, self._camera)

    def is_moved_by_arm(self, link: str) -> bool:
        chain = self._model.supports[self._model.frames[self._frame_id(link)].parentJoint]
        return any(self._model.names[joint] in self.joints for joint in chain)

    def require_optical(self, link: str) -> None:
        """Refuse a camera's body frame (x forward), which is known by its optical child."""
        advice = "which looks along x; use the optical frame, which looks along z"
        if link not in self.links:
            if link.endswith("camera_link"):
                raise InputError(f"{link} is the camera's body frame, {advice}")
            return
        body = self._model.frames[self._frame_id(link)]
        for other in (self._model.frames[self._frame_id(name)] for name in self.links):
            turn = body.placement.rotation.T @ other.placement.rotation
            is_rigid = other.parentJoint == body.parentJoint
            if (
                is_rigid
                and "optical" in other.name
                and np.allclose(turn, R_BODY_OPTICAL, atol=0.05)
            ):
                raise InputError(f"{link} is the camera's body frame, {advice}: {other.name}")

    def tipping_margin(self, q: FloatArray) -> float:
        """How far inside its ground contacts the robot's centre of mass is, in metres."""
        if self._ground is None:
            return np.inf
        moving = pinocchio.centerOfMass(self._model, self._data, self._full(q), False)
        # Pinocchio leaves out the links that are fixed to the root.
        moving_kg, base = pinocchio.computeTotalMass(self._model), self._model.inertias[0]
        center = (moving_kg * moving + base.mass * base.lever) / (moving_kg + base.mass)
        return float(-(self._ground[:, :2] @ center[:2] + self._ground[:, 2]).max())

    def solve(self, T_base_camera: FloatArray, start: FloatArray) -> FloatArray | None:
        """Joints near `start` with this camera position and optical axis. Roll is free."""
        position, axis = T_base_camera[:3, 3], T_base_camera[:3, 2]
        low, high = self.lower + LIMIT_MARGIN, self.upper - LIMIT_MARGIN
        q, best, stalled = np.clip(start, low, high), np.inf, 0
        while stalled < 4:
            pose = self.camera_pose(q)
            error = np.concatenate([position - pose[:3, 3], _AXIS_LEVER_M * (axis - pose[:3, 2])])
            size = float(np.linalg.norm(error))
            if size < 1e-5:
                return q
            best, stalled = (size, 0) if size < 0.9 * best else (best, stalled + 1)
            jacobian = self._jacobian(q, pose[:3, 2])
            step = _damped_step(jacobian, error, size)
            pinned = ((q <= low) & (step < 0)) | ((q >= high) & (step > 0))
            if pinned.any():
                step = _damped_step(jacobian * ~pinned, error, size)
            q = np.clip(q + step, low, high)
        return None

    def solutions(self, T_base_camera: FloatArray, tries: int = 6) -> Iterator[FloatArray]:
        """Answers of `solve`, first from the stowed arm and then from similar poses."""
        guesses, tree = self._guesses
        distances, nearest = tree.query(_position_and_axis(T_base_camera), k=tries)
        if distances[0] > 4 * self._guess_spacing:  # far outside everything the arm can do
            return
        for start in (self.stow, *guesses[nearest]):
            if (q := self.solve(T_base_camera, start)) is not None:
                yield q

    @cached_property
    def _guesses(self) -> tuple[FloatArray, KDTree]:
        shape = (_GUESS_COUNT, len(self.joints))
        guesses = np.random.default_rng(0).uniform(self.lower, self.upper, shape)
        return guesses, KDTree([_position_and_axis(self.camera_pose(q)) for q in guesses])

    @cached_property
    def _guess_spacing(self) -> float:
        tree = self._guesses[1]
        return float(np.median(tree.query(tree.data[:100], k=2)[0][:, 1]))

    def _frame_id(self, link: str) -> int:
        if link not in self.links:
            raise InputError(f"the URDF has no link {link!r}; it has {', '.join(self.links)}")
        return int(self._model.getFrameId(link, pinocchio.FrameType.BODY))

    def _full(self, q: FloatArray) -> FloatArray:
        self._configuration[self._q_index] = q
        return self._configuration

    def _pose(self, q: FloatArray, frame: int) -> FloatArray:
        pinocchio.forwardKinematics(self._model, self._data, self._full(q))
        return np.array(pinocchio.updateFramePlacement(self._model, self._data, frame).homogeneous)

    def _jacobian(self, q: FloatArray, axis: FloatArray) -> FloatArray:
        """Of the camera's position and its scaled optical axis."""
        jacobian = pinocchio.computeFrameJacobian(
            self._model, self._data, self._full(q), self._camera, pinocchio.LOCAL_WORLD_ALIGNED
        ).reshape(6, -1)[:, self._v_index]
        jacobian[3:] = -_AXIS_LEVER_M * pinocchio.skew(axis) @ jacobian[3:]
        return jacobian


def _position_and_axis(pose: FloatArray) -> FloatArray:
    return np.concatenate([pose[:3, 3], _AXIS_LEVER_M * pose[:3, 2]])


def _damped_step(jacobian: FloatArray, error: FloatArray, size: float) -> FloatArray:
    damping = (0.1 * size**2 + 1e-7) * np.eye(len(error))
    return jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + damping, error)


def _outline(contacts: Sequence[float]) -> FloatArray:
    """(a, b, c) for each edge round the contacts, with a x + b y + c below zero inside."""
    try:
        return ConvexHull(np.reshape(contacts, (-1, 2))).equations
    except (ValueError, QhullError) as error:
        raise InputError(f"ground_contacts must be x, y pairs round an area: {contacts}") from error
