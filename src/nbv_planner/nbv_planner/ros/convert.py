"""The core's values as messages, and back."""

import math
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from nbv_msgs import msg
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header

from nbv_planner.common import messages
from nbv_planner.common.arrays import ByteArray, FloatArray
from nbv_planner.decision import Decision
from nbv_planner.errors import InputError
from nbv_planner.frames import CloudFrame, ColorCamera, DepthFrame, Frame
from nbv_planner.region import Region
from nbv_planner.sensor import Sensor
from nbv_planner.views import ViewSpace

_OPTIONAL = ("sigma_accuracy", "sigma_mean", "sigma_nbv", "sigma_whole", "limit", "completeness")


def seconds(stamp: Any) -> float:
    """A Time or Duration message in seconds."""
    return float(stamp.sec + stamp.nanosec * 1e-9)


def doubles(values: Any) -> array:
    return array("d", np.asarray([] if values is None else values, float).tobytes())


def point_msg(xyz: Any) -> Point:
    return Point(x=float(xyz[0]), y=float(xyz[1]), z=float(xyz[2]))


def pose_msgs(poses: FloatArray) -> list[Pose]:
    if len(poses) == 0:
        return []
    turns = Rotation.from_matrix(poses[:, :3, :3]).as_quat().tolist()
    return [
        Pose(position=point_msg(xyz), orientation=Quaternion(x=x, y=y, z=z, w=w))
        for xyz, (x, y, z, w) in zip(poses[:, :3, 3].tolist(), turns, strict=True)
    ]


def pose_msg(pose: FloatArray) -> Pose:
    return pose_msgs(pose[None])[0]


def poses_from(poses: Sequence[Pose]) -> FloatArray:
    """Pose messages as (N, 4, 4) matrices."""
    pairs = ((pose.position, pose.orientation) for pose in poses)
    rows = np.array([(p.x, p.y, p.z, q.x, q.y, q.z, q.w) for p, q in pairs]).reshape(-1, 7)
    if not (np.isfinite(rows).all() and np.allclose((rows[:, 3:] ** 2).sum(axis=1), 1, atol=0.02)):
        raise InputError("a pose must be finite, with a quaternion of length one")
    matrices = np.tile(np.eye(4), (len(rows), 1, 1))
    if len(rows):
        matrices[:, :3, :3] = Rotation.from_quat(rows[:, 3:]).as_matrix()
        matrices[:, :3, 3] = rows[:, :3]
    return matrices


def pose_from(pose: Pose) -> FloatArray:
    return poses_from([pose])[0]


def region_msg(region: Region) -> msg.Region:
    return msg.Region(
        center=point_msg(region.center),
        diagonal=region.diagonal,
        has_support=region.support_z is not None,
        support_z=float(region.support_z or 0),
    )


def region_from(region: msg.Region) -> Region:
    center = (region.center.x, region.center.y, region.center.z)
    return Region(center, region.diagonal, region.support_z if region.has_support else None)


def sensor_msg(sensor: Sensor) -> msg.Sensor:
    (width, height), near, far = sensor.size, float(sensor.near), float(sensor.far)
    return msg.Sensor(k=sensor.K.ravel(), width=width, height=height, near=near, far=far)


def sensor_from(sensor: msg.Sensor) -> Sensor:
    size = (sensor.width, sensor.height)
    return Sensor(np.reshape(sensor.k, (3, 3)), size, sensor.near, sensor.far)


def views_msg(views: ViewSpace) -> msg.Views:
    sensor = [sensor_msg(views.sensor)] if views.sensor else []
    return msg.Views(region=region_msg(views.region), poses=pose_msgs(views.poses), sensor=sensor)


def views_from(views: msg.Views) -> ViewSpace:
    sensor = sensor_from(views.sensor[0]) if views.sensor else None
    return ViewSpace(region_from(views.region), poses_from(views.poses), sensor)


def image_msg(pixels: np.ndarray, header: Header) -> Image:
    """An Image message of (H, W) depths in metres, or of (H, W, 3) RGB."""
    encoding, kind = ("32FC1", "<f4") if pixels.ndim == 2 else ("rgb8", "u1")
    data = array("B", np.asarray(pixels, kind).tobytes())
    height, width = pixels.shape[:2]
    return Image(
        header=header,
        height=height,
        width=width,
        encoding=encoding,
        step=len(data) // height,
        data=data,
    )


def camera_info_msg(K: FloatArray, image: Image) -> CameraInfo:
    return CameraInfo(
        header=image.header,
        height=image.height,
        width=image.width,
        k=K.ravel(),
        r=np.eye(3).ravel(),
        p=np.c_[K, np.zeros(3)].ravel(),
    )


def cloud_msg(points: FloatArray, header: Header, color: ByteArray | None = None) -> PointCloud2:
    columns = np.asarray(points, "<f4").view("<u4")
    if color is not None:
        columns = np.c_[columns, (color @ np.array([1 << 16, 1 << 8, 1])).astype("<u4")]
    names = ("x", "y", "z", "rgb")[: columns.shape[1]]
    return PointCloud2(
        header=header,
        height=1,
        width=len(points),
        fields=[
            PointField(name=name, offset=4 * i, datatype=PointField.FLOAT32, count=1)
            for i, name in enumerate(names)
        ],
        point_step=4 * len(names),
        row_step=columns.nbytes,
        data=array("B", columns.tobytes()),
    )


def frame_msg(frame: Frame, header: Header, frame_id: str = "") -> msg.PosedFrame:
    posed = msg.PosedFrame(header=header, id=frame_id, camera_pose=pose_msg(frame.T_world_camera))
    exposure = Header(stamp=header.stamp)
    if isinstance(frame, CloudFrame):
        posed.cloud = cloud_msg(frame.points, exposure, frame.color)
        return posed
    posed.depth = image_msg(frame.depth, exposure)
    posed.camera_info = camera_info_msg(frame.K, posed.depth)
    if frame.color is not None:
        posed.color = image_msg(frame.color, exposure)
    if frame.color_camera is not None:
        posed.color_info = camera_info_msg(frame.color_camera.K, posed.color)
        posed.color_pose = pose_msg(frame.color_camera.T_camera_color)
    return posed


def frame_from(posed: msg.PosedFrame, raw_depth: bool = False, raw_color: bool = False) -> Frame:
    """The frame in a message. A raw image is undistorted as its CameraInfo describes."""
    pose = pose_from(posed.camera_pose)
    if not posed.depth.width:
        if not posed.cloud.fields:
            raise InputError("a PosedFrame needs `depth` with `camera_info`, or else `cloud`")
        points, point_colors = messages.points_from_cloud(posed.cloud)
        return CloudFrame(points, pose, point_colors)
    lens = messages.lens_from_info(posed.camera_info, _size(posed.depth), not raw_depth)
    depth = lens.undistorted(messages.depth_from_image(posed.depth))
    if not posed.color.width:
        return DepthFrame(depth, lens.K, pose)
    color = messages.color_from_image(posed.color)
    if not posed.color_info.width:
        return DepthFrame(depth, lens.K, pose, lens.undistorted(color))
    own = messages.lens_from_info(posed.color_info, _size(posed.color), not raw_color)
    camera = ColorCamera(own.K, pose_from(posed.color_pose))
    return DepthFrame(depth, lens.K, pose, own.undistorted(color), camera)


def _size(image: Image) -> tuple[int, int]:
    return image.width, image.height


def decision_msg(decision: Decision, views: ViewSpace, header: Header) -> msg.Decision:
    goal = PoseStamped(header=header)
    if decision.view is not None:
        goal.pose = pose_msg(views.poses[decision.view])
    numbers = {name: getattr(decision, name) for name in _OPTIONAL}
    return msg.Decision(
        goal=goal,
        view=msg.Decision.NO_VIEW if decision.view is None else int(decision.view),
        proposed=msg.Decision.NO_VIEW if decision.proposed is None else int(decision.proposed),
        accepted=bool(decision.accepted),
        chosen_by=decision.chosen_by or "",
        advice=decision.advice,
        done=bool(decision.done),
        scores=doubles(decision.scores),
        mean=doubles(decision.mean),
        sigma_view=doubles(decision.sigma_view),
        **{name: math.nan if value is None else float(value) for name, value in numbers.items()},
    )


def decision_from(decision: msg.Decision) -> Decision:
    numbers = {name: getattr(decision, name) for name in _OPTIONAL}
    known: dict[str, Any] = {k: v for k, v in numbers.items() if not math.isnan(v)}
    return Decision(
        view=None if decision.view < 0 else decision.view,
        scores=np.array(decision.scores),
        proposed=None if decision.proposed < 0 else decision.proposed,
        accepted=decision.accepted,
        pose=None if decision.view < 0 else pose_from(decision.goal.pose),
        chosen_by=decision.chosen_by or None,
        advice=decision.advice,
        done=decision.done,
        mean=np.array(decision.mean) if decision.mean else None,
        sigma_view=np.array(decision.sigma_view) if decision.sigma_view else None,
        **known,
    )
