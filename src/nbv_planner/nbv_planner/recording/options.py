"""What a recording holds, and what a reader can be told that the recording does not say."""

from typing import NamedTuple

from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame
from nbv_planner.region import Region
from nbv_planner.scan import MAX_FRAMES

MAX_RECORDING_PIXELS = 1_000_000_000
_THINNED_FRAMES = 300


class Recording(NamedTuple):
    frames: list[DepthFrame]
    region: Region | None = None


class ReadOptions(NamedTuple):
    """Each is found from the recording where it can be. One that is given overrides it."""

    depth_topic: str | None = None
    color_topic: str | None = None
    world_frame: str | None = None
    intrinsics: str | None = None  # "fx,fy,cx,cy", or a file's path
    depth_unit_m: float | None = None
    pose_direction: str | None = None  # "camera-to-world" or "world-to-camera"
    depth_images: str | None = None  # a pattern such as "depth/*.png"


class PoseConvention(NamedTuple):
    """What a recorded pose means. The defaults are nbv's own, and None is "not stated"."""

    world_to_camera: bool | None = False
    opengl_axes: bool | None = False  # y up and z backwards, in place of y down and z forwards
    position_unit_m: float | None = 1.0
    w_first: bool | None = False  # a quaternion that was read as x y z w is really w x y z


def check_size(frames: int, pixels: int) -> None:
    if frames > MAX_FRAMES or pixels > MAX_RECORDING_PIXELS:
        raise InputError(
            f"{frames:,} frames with {pixels:,} pixels in all; the limits are {MAX_FRAMES:,} "
            f"and {MAX_RECORDING_PIXELS:,}"
        )


def frames_of_a_video(count: int, pixels_in_each: int) -> int:
    """How many to use: all, unless they are past the limits and so sure to repeat each other."""
    if count <= MAX_FRAMES and count * pixels_in_each <= MAX_RECORDING_PIXELS:
        return count
    return max(1, min(_THINNED_FRAMES, MAX_RECORDING_PIXELS // pixels_in_each))
