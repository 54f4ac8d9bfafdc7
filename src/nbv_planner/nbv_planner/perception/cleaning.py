"""Which readings to trust, and which of them are the object."""

from typing import NamedTuple

from nbv_planner.arrays import BoolArray
from nbv_planner.frames import DepthFrame, Frame
from nbv_planner.region import Region


class Observation(NamedTuple):
    frame: DepthFrame
    on_object: BoolArray


def observe(frame: Frame, region: Region) -> Observation:
    image = frame.as_depth()
    return Observation(image, image.measured)
