"""A depth camera: what it can see, and from how near and how far."""

import math
from dataclasses import dataclass

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import ColorCamera
from nbv_planner.geometry import checked_intrinsics

# Width, height, focal length in pixels, nearest and farthest reading in metres. The RealSense
# cameras are at 848×480, whose nearest reading is nearer than at 1280×720; `far` ends the range
# that the maker recommends. Focal lengths are typical ones: each unit reports its own.
_PRESETS = {
    "d435": (848, 480, 424.0, 0.2, 3.0),
    "d405": (848, 480, 430.0, 0.07, 0.5),
    "d455": (848, 480, 424.0, 0.35, 6.0),
    "ideal": (640, 480, 476.0, 0.0, math.inf),
}
SENSORS = tuple(_PRESETS)

LEAST_GAP = 0.15  # of the diagonal, between a camera and the sphere around the object
FAR_SIDE = 0.3  # of the radius: a camera sees little of what lies further behind the centre
CLOSE_UP, FURTHER_OFF = 0.7, 1.3  # of the usual distance


@dataclass(frozen=True, eq=False)
class Sensor:
    """`size` is (width, height) in pixels. Depth is read from `near` to `far` metres."""

    K: FloatArray
    size: tuple[int, int]
    near: float = 0.0
    far: float = math.inf
    color_camera: ColorCamera | None = None  # None where colour is registered to depth

    def __post_init__(self) -> None:
        object.__setattr__(self, "K", checked_intrinsics(self.K))
        if np.shape(self.size) != (2,) or min(self.size) < 1:
            raise InputError(f"size must be (width, height) in pixels, not {self.size}")
        object.__setattr__(self, "size", (int(self.size[0]), int(self.size[1])))
        if not 0 <= self.near < self.far:
            raise InputError(f"near must be from 0 up to far, not {self.near} and {self.far}")

    @property
    def field_of_view(self) -> tuple[float, float]:
        """Tangents of the half-angles, across and down."""
        return float(self.size[0] / 2 / self.K[0, 0]), float(self.size[1] / 2 / self.K[1, 1])

    def distances_for(self, diagonal: float) -> tuple[float, float, float]:
        """From an object's centre, in metres: for a close-up, for the usual view, and further off.

        The usual view is the nearest that has all of the object in the image and in range. No
        view has any of the object too near; where the camera's range is short, it sees a part.
        """
        radius = diagonal / 2
        nearest = radius + max(self.near, LEAST_GAP * diagonal)
        whole = radius / min(self.field_of_view)
        farthest = max(nearest, self.far - FAR_SIDE * radius)
        usual = min(max(whole, nearest), farthest)
        return max(nearest, CLOSE_UP * usual), usual, min(FURTHER_OFF * usual, farthest)

    @classmethod
    def named(cls, name: str) -> "Sensor":
        """`d435`, `d405`, `d455`, or `ideal`: the exact pinhole camera of the benchmarks."""
        if name not in _PRESETS:
            raise InputError(f"unknown sensor {name!r}; choose from {', '.join(SENSORS)}")
        width, height, focal, near, far = _PRESETS[name]
        K = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
        return cls(K, (width, height), near, far)
