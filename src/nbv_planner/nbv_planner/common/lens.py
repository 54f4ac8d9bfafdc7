"""A camera's calibration, and its images as the pinhole camera `K` would have taken them."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.geometry import checked_intrinsics

Size = tuple[int, int]  # width, height
_ASPECT_TOLERANCE = 0.02
_SAME_SURFACE = 0.01  # of the depth: neighbouring pixels that differ by more straddle an edge
_COEFFICIENT_COUNTS = {False: (4, 5, 8, 12, 14), True: (4,)}  # by `fisheye`, as OpenCV has them


@dataclass(frozen=True, eq=False)
class Lens:
    """`K` is for images of `size`, where the source states one. Pixel centres are whole numbers.

    `distortion` is in OpenCV's order: k1, k2, p1, p2, k3 and so on, or k1 to k4 for a `fisheye`.
    """

    K: FloatArray
    size: Size | None = None
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "K", checked_intrinsics(self.K))
        counts = _COEFFICIENT_COUNTS[self.fisheye]
        usable = len(self.distortion) in counts and np.isfinite(self.distortion).all()
        if self.distorts and not usable:
            raise InputError(
                f"distortion must be {' or '.join(map(str, counts))} numbers: {self.distortion}"
            )

    @classmethod
    def of(cls, fx: float, fy: float, cx: float, cy: float, size: Size | None = None) -> "Lens":
        return cls(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), size)

    @property
    def distorts(self) -> bool:
        return self.fisheye or any(self.distortion)

    def with_ros_distortion(self, model: str, coefficients: tuple[float, ...]) -> "Lens":
        """`model` is a CameraInfo's `distortion_model`."""
        fisheye = model in ("equidistant", "fisheye")
        if any(coefficients) and not (fisheye or model in ("", "plumb_bob", "rational_polynomial")):
            raise InputError(
                f"the distortion model {model!r} is not plumb_bob, rational_polynomial or "
                "equidistant: rectify the images first"
            )
        return replace(
            self, distortion=coefficients[:4] if fisheye else coefficients, fisheye=fisheye
        )

    def off_center(self, size: Size) -> float:
        """How far the principal point is from the middle of such an image, as a share of it."""
        return float(np.abs(self.K[:2, 2] / size - 0.5).max())

    def resized(self, old: Size, new: Size) -> "Lens":
        """For the same view in another number of pixels."""
        scale = np.divide(new, old)
        K = np.diag([*scale, 1]) @ self.K
        K[:2, 2] += (scale - 1) / 2
        return replace(self, K=K, size=new)

    def undistorted(self, image: np.ndarray) -> np.ndarray:
        """Float depth, a boolean mask or RGB. Depth is never blended across an edge."""
        if not self.distorts:
            return image
        import cv2

        sources = _source_pixels(self, (image.shape[1], image.shape[0]))
        if image.dtype == bool:
            return cv2.remap(image.view(np.uint8), *sources, cv2.INTER_NEAREST).view(bool)
        if image.ndim == 3:
            return cv2.remap(image, *sources, cv2.INTER_LINEAR)
        nearest, blended = (
            cv2.remap(image, *sources, method, borderValue=np.nan)
            for method in (cv2.INTER_NEAREST, cv2.INTER_LINEAR)
        )
        with np.errstate(invalid="ignore"):
            return np.where(np.abs(blended - nearest) < _SAME_SURFACE * nearest, blended, nearest)


def same_shape(a: Size, b: Size) -> bool:
    return abs(a[0] * b[1] / (a[1] * b[0]) - 1) < _ASPECT_TOLERANCE


def _source_pixels(lens: Lens, size: Size) -> tuple[np.ndarray, np.ndarray]:
    return _distortion_map(tuple(lens.K.ravel()), lens.distortion, lens.fisheye, size)


@lru_cache(maxsize=4)
def _distortion_map(
    matrix: tuple[float, ...], distortion: tuple[float, ...], fisheye: bool, size: Size
) -> tuple[np.ndarray, np.ndarray]:
    """For each pinhole pixel, the column and the row at which the real lens shows it."""
    import cv2

    K = np.reshape(matrix, (3, 3))
    make = cv2.fisheye.initUndistortRectifyMap if fisheye else cv2.initUndistortRectifyMap
    columns, rows = make(K, np.array(distortion, float), np.eye(3), K, size, cv2.CV_32FC1)
    # Far from the middle a strong distortion's polynomial turns back, and repeats the image.
    (x_down, x_across), (y_down, y_across) = np.gradient(columns), np.gradient(rows)
    folded = (x_across <= 0) | (x_across * y_down <= x_down * y_across)
    return np.where(folded, np.float32(-9), columns), rows
