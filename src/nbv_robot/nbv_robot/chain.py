"""The joints that carry the camera: forward and inverse kinematics, for many poses at once."""

import math
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import pinocchio

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.errors import InputError
from nbv_robot.description import Description
from nbv_robot.description.camera import joints_above, link_names

AXIS_LEVER_M = 0.2  # weighs a radian of aim against a metre of position
_ENDLESS_RAD = 4 * math.pi  # stands in for the limits of a continuous joint
_UNSTATED_SPEED = 1.0
_SOLVED_M = 1e-5
_LONGEST_STEP_RAD = 0.6
_PULLED_STEPS = 6


class Chain:
    """Poses are in the base's frame, and `q` is in `joints` order.

    A *body* is all that one joint of the chain moves and the next does not. Body 0 is the base.
    """

    def __init__(self, description: Description) -> None:
        self.urdf = description.urdf_xml()
        robot = ElementTree.fromstring(self.urdf)
        self.links, self.camera_link = link_names(robot), description.camera_link
        endless = {joint.get("name") for joint in robot.findall("joint[@type='continuous']")}
        try:
            self.model = pinocchio.buildModelFromXML(_with_limits(robot))
        except (ValueError, RuntimeError) as error:
            raise InputError(f"{description.urdf} is not a valid URDF: {error}") from error
        self._data = self.model.createData()
        self.base_link = next(f.name for f in self.model.frames if f.name in self.links)
        self._frame_id(self.camera_link)

        moving = [j for j in joints_above(robot, self.camera_link) if j.get("type") != "fixed"]
        if not moving or any(j.get("type") not in ("revolute", "prismatic") for j in moving):
            raise InputError(f"{self.camera_link} must be moved by revolute or prismatic joints")
        self._mimics = {
            joint.attrib["name"]: mimic
            for joint in robot.findall("joint")
            for mimic in joint.findall("mimic")
            if joint.get("type") != "fixed"
        }
        self.joints = list(dict.fromkeys(self._leader(j.attrib["name"]) for j in moving))
        self.body_joints = [0, *(self.model.getJointId(j.attrib["name"]) for j in moving)]
        index = [self._index(name) for name in self.joints]
        self.lower = self.model.lowerPositionLimit[index]
        self.upper = self.model.upperPositionLimit[index]
        speeds = self.model.velocityLimit[index]
        self.speed_limits = np.where(speeds > 0, speeds, _UNSTATED_SPEED)
        self.is_endless = np.array([name in endless for name in self.joints])
        sliding = {joint.get("name") for joint in robot.findall("joint[@type='prismatic']")}
        self.turns = np.array([name not in sliding for name in self.joints])

        self._rest = self.configuration(np.zeros(len(index)))
        self._spread = np.array([self.configuration(q) for q in np.eye(len(index))]) - self._rest
        self._chain_index = [self._index(joint.attrib["name"]) for joint in moving]
        self._slides = np.array([joint.get("type") == "prismatic" for joint in moving])
        self.axes = np.array([_axis(joint) for joint in moving])
        self._terms = [self._joint_terms(k) for k in range(len(moving))]
        self._T_tip_camera = self.placement(self.camera_link)[1]

    def configuration(self, q: FloatArray, opening: float = 1.0) -> FloatArray:
        """The positions of all the URDF's joints, given those of the arm.

        Joints that the arm carries, such as fingers, are at the share `opening` of their travel.
        The others are near zero.
        """
        model, on_chain = self.model, set(self.body_joints[1:])
        low, high = model.lowerPositionLimit, model.upperPositionLimit
        full = np.clip(pinocchio.neutral(model), low, high)
        for joint in range(1, model.njoints):
            if joint not in on_chain and on_chain.intersection(model.supports[joint]):
                k = model.joints[joint].idx_q
                full[k] = low[k] + opening * (high[k] - low[k])
        full[[self._index(name) for name in self.joints]] = q
        for name, mimic in self._mimics.items():
            leader = full[self._index(mimic.get("joint", ""))]
            scale, offset = float(mimic.get("multiplier", 1)), float(mimic.get("offset", 0))
            full[self._index(name)] = scale * leader + offset
        return full

    def full(self, q: FloatArray) -> FloatArray:
        """The same as `configuration`, for many (…, joints) at once."""
        return q @ self._spread + self._rest

    def placement(self, link: str, opening: float = 1.0) -> tuple[int, FloatArray]:
        """The body that carries a link, and T_body_link."""
        frame = self._frame_id(link)
        above = list(self.model.supports[self.model.frames[frame].parentJoint])
        body = max(k for k, joint in enumerate(self.body_joints) if joint in above)
        full = self.configuration(np.zeros(len(self.joints)), opening)
        pinocchio.framesForwardKinematics(self.model, self._data, full)
        T_base_body = self._data.oMi[self.body_joints[body]]
        return body, np.array(T_base_body.actInv(self._data.oMf[frame]).homogeneous)

    def body_poses(self, q: FloatArray) -> FloatArray:
        """(N, bodies, 4, 4) T_base_body for (N, joints)."""
        values = self.full(q)[:, self._chain_index]
        first = np.where(self._slides, values, np.sin(values))
        weights = np.stack([np.ones_like(values), first, 1 - np.cos(values)], axis=-1)
        poses = np.empty((len(self.body_joints), len(q), 4, 4))
        poses[0] = np.eye(4)
        for k, terms in enumerate(self._terms):
            np.matmul(poses[k], (weights[:, k] @ terms).reshape(-1, 4, 4), out=poses[k + 1])
        return poses.swapaxes(0, 1)

    def link_pose(self, q: FloatArray, link: str) -> FloatArray:
        """T_base_link."""
        frame, data = self._frame_id(link), self.model.createData()
        pinocchio.forwardKinematics(self.model, data, self.full(q))
        return np.array(pinocchio.updateFramePlacement(self.model, data, frame).homogeneous)

    def camera_pose(self, q: FloatArray) -> FloatArray:
        """T_base_camera, for (…, joints)."""
        tips = self.body_poses(np.reshape(q, (-1, len(self.joints))))[:, -1]
        return (tips @ self._T_tip_camera).reshape(*np.shape(q)[:-1], 4, 4)

    def solve(
        self,
        poses: FloatArray,
        starts: FloatArray,
        limits: tuple[FloatArray, FloatArray],
        toward: FloatArray | None = None,
        aim_only: bool = False,
    ) -> FloatArray:
        """(N, joints) near `starts` with the position and optical axis of (N, 4, 4) `poses`.

        Roll is free, and spare freedom is spent on coming nearer to `toward`. With `aim_only`,
        the camera may be anywhere, and faces the poses' positions. NaN where nothing is found.
        """
        low, high = limits
        q, answers = np.clip(starts, low, high), np.full(starts.shape, np.nan)
        rows, best, stalled = np.arange(len(q)), np.full(len(q), np.inf), np.zeros(len(q))
        steps = 0
        while len(rows):
            error, jacobian = self._miss(q, poses[rows], aim_only)
            size = np.linalg.norm(error, axis=1)
            pulling = toward is not None and steps < _PULLED_STEPS
            better = (size < 0.9 * best) | pulling
            best, stalled = np.where(better, size, best), np.where(better, 0, stalled + 1)
            solved = (size < _SOLVED_M) & (not pulling)
            answers[rows[solved]] = q[solved]
            going = ~solved & (stalled < 3)
            rows, q, best, stalled = rows[going], q[going], best[going], stalled[going]
            error, jacobian = error[going], jacobian[going]
            pull = 0.3 * (toward[rows] - q) if toward is not None and pulling else 0 * q
            step = _damped_step(jacobian, error, pull)
            pinned: BoolArray = ((q <= low) & (step < 0)) | ((q >= high) & (step > 0))
            if (held := pinned.any(axis=1)).any():
                free = ~pinned[held]
                step[held] = _damped_step(
                    jacobian[held] * free[:, None], error[held], pull[held] * free
                )
            longest = np.abs(step).max(axis=1, keepdims=True, initial=_LONGEST_STEP_RAD)
            q, steps = np.clip(q + step * _LONGEST_STEP_RAD / longest, low, high), steps + 1
        return answers

    def _miss(
        self, q: FloatArray, poses: FloatArray, aim_only: bool
    ) -> tuple[FloatArray, FloatArray]:
        """The (N, 6) error of position and scaled axis, and the camera's Jacobian for both."""
        bodies = self.body_poses(q).swapaxes(0, 1)[1:]
        camera = bodies[-1].reshape(-1, 4) @ self._T_tip_camera[:, 2:]
        axis, eye = np.moveaxis(camera.reshape(-1, 4, 2)[:, :3], 2, 0)
        # One long product for each body is many times quicker than a small one for each pose.
        axes = bodies.reshape(len(bodies), -1, 4)[..., :3] @ self.axes[..., None]
        axes = axes.reshape(len(bodies), -1, 4)[..., :3].swapaxes(0, 1)
        spins = axes * ~self._slides[:, None]
        shifts = np.cross(spins, eye[:, None] - bodies[..., :3, 3].swapaxes(0, 1)) + axes - spins
        turns = np.cross(spins, axis[:, None])
        offset, wanted = poses[:, :3, 3] - eye, poses[:, :3, 2]
        if aim_only:
            distance = np.linalg.norm(offset, axis=1, keepdims=True)
            wanted = offset / distance
            across = shifts - (shifts * wanted[:, None]).sum(-1, keepdims=True) * wanted[:, None]
            turns, shifts, offset = turns + across / distance[:, None], 0 * shifts, 0 * offset
        columns = np.concatenate([shifts, AXIS_LEVER_M * turns], axis=2).swapaxes(1, 2)
        jacobian = columns.reshape(-1, len(bodies)) @ self._spread[:, self._chain_index].T
        error = np.hstack([offset, AXIS_LEVER_M * (wanted - axis)])
        return error, jacobian.reshape(len(q), 6, len(self.joints))

    def _joint_terms(self, k: int) -> FloatArray:
        """The (3, 16) matrices that Rodrigues' formula multiplies by 1, sin q and 1 − cos q."""
        generator = np.zeros((4, 4))
        if self._slides[k]:
            generator[:3, 3] = self.axes[k]
        else:
            generator[:3, :3] = pinocchio.skew(self.axes[k])
        origin = self.model.jointPlacements[self.body_joints[k + 1]].homogeneous
        return np.reshape([origin, origin @ generator, origin @ generator @ generator], (3, 16))

    def _leader(self, name: str) -> str:
        return self._mimics[name].get("joint", "") if name in self._mimics else name

    def _index(self, joint: str) -> int:
        if not self.model.existJointName(joint):
            raise InputError(f"a joint mimics {joint!r}, which is no moving joint of the URDF")
        return int(self.model.joints[self.model.getJointId(joint)].idx_q)

    def _frame_id(self, link: str) -> int:
        if link not in self.links:
            raise InputError(f"the URDF has no link {link!r}; it has {', '.join(self.links)}")
        return int(self.model.getFrameId(link, pinocchio.FrameType.BODY))


def _with_limits(robot: Element) -> str:
    """The URDF with continuous joints made revolute, so that each has one coordinate."""
    for joint in robot.findall("joint[@type='continuous']"):
        joint.set("type", "revolute")
        if joint.find("limit") is None:
            ElementTree.SubElement(joint, "limit", effort="0", velocity="0")
        for limit in joint.findall("limit"):
            limit.attrib.update(lower=str(-_ENDLESS_RAD), upper=str(_ENDLESS_RAD))
    return ElementTree.tostring(robot, encoding="unicode")


def _axis(joint: Element) -> FloatArray:
    text = next((axis.get("xyz", "1 0 0") for axis in joint.findall("axis")), "1 0 0")
    axis = np.array(text.split(), float)
    return axis / np.linalg.norm(axis)


def _damped_step(jacobian: FloatArray, error: FloatArray, pull: FloatArray) -> FloatArray:
    """The least-squares step that is nearest to `pull`."""
    damping = (0.1 * (error**2).sum(axis=1) + 1e-7)[:, None, None] * np.eye(6)
    transposed = jacobian.swapaxes(1, 2)
    left = error[..., None] - jacobian @ pull[..., None]
    return pull + (transposed @ np.linalg.solve(jacobian @ transposed + damping, left))[..., 0]
