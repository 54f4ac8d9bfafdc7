"""What a fixed camera sees behind the object, and the false readings that show it.

A stereo camera spreads an object's depth past its outline, and across narrow gaps such as the one
between an arm and a body. Those pixels still have the colour of the room behind them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.perception.estimate import Label, Observation

_MOST_FRAMES = 24  # from which the backdrop is made
_SAME_COLOR = 0.07  # of the backdrop's brightness
_COLOR_NOISE = 4  # 8-bit steps
_WIDEST_SPILL = 0.03  # radians, from the outline
_SUNK = 0.008  # of the depth
_MISREAD_SHARE = 0.125  # of the frames: so few may have taken the object for the room at a pixel
_BLURRED = 3  # pixels on each side of an outline, which mix the two colours
_SHARP_EDGE = 3.0  # times the difference that counts as the same colour
_MOST_SPILLED = 0.5  # of the object's pixels

Window = tuple[slice, ...]


def without_backdrop(observations: Sequence[Observation]) -> list[Observation]:
    """The frames of a fixed camera, without the object's readings that show the room behind it."""
    swept = np.logical_or.reduce([seen.on_object for seen in observations])
    if not swept.any() or any(seen.frame.color is None for seen in observations):
        return list(observations)
    with_margin = ndimage.maximum_filter(swept, 6 * _BLURRED)  # which always shows the room
    (window,) = ndimage.find_objects(with_margin.astype(np.uint8))
    backdrop = _backdrop(observations[:: -(-len(observations) // _MOST_FRAMES)], window)
    return [_trimmed(seen, backdrop, window) for seen in observations]


def _colors(seen: Observation, window: Window) -> FloatArray:
    """At each depth pixel of the window; NaN where there is no reading."""
    pixels = np.zeros_like(seen.on_object)
    pixels[window] = seen.frame.measured[window]
    colors = np.full((*pixels[window].shape, 3), np.nan, np.float32)
    colors[pixels[window]] = seen.frame.colors_at(pixels)
    return colors


def _backdrop(observations: Sequence[Observation], window: Window) -> FloatArray:
    """Each pixel's median colour over the frames where it shows the room, else a neighbour's."""
    colors = np.array([_colors(seen, window) for seen in observations])
    colors[~np.array([_is_behind(seen, window) for seen in observations])] = np.nan
    for later in colors[1:]:
        later *= _exposure(later, colors[0])
    counts = np.isfinite(colors).sum(axis=0, keepdims=True)
    medians = np.take_along_axis(np.sort(colors, axis=0), counts // 2, 0)[0]
    unseen = counts[0, ..., 0] <= _MISREAD_SHARE * len(colors)
    return medians[tuple(ndimage.distance_transform_edt(unseen, None, False, True))]


def _exposure(colors: FloatArray, reference: FloatArray) -> FloatArray:
    """The factor for each channel that makes colours like the reference."""
    ratios = ((reference + 1) / (colors + 1)).reshape(-1, 3)[::7]
    ratios = ratios[np.isfinite(ratios[:, 0])]
    return np.median(ratios, axis=0) if len(ratios) else np.ones(3)


def _is_behind(seen: Observation, window: Window) -> BoolArray:
    """The support and what lies beyond the object, but not close to its uncertain outline."""
    depth, labels = seen.frame.depth[window], seen.labels[window]
    on_object = labels == Label.OBJECT
    is_room = (labels == Label.SUPPORT) | (depth > depth[on_object].max(initial=0))
    return is_room & ~ndimage.maximum_filter(on_object, 2 * _BLURRED + 1)


def _trimmed(seen: Observation, backdrop: FloatArray, window: Window) -> Observation:
    on_object, colors = seen.on_object[window], _colors(seen, window)
    behind = _is_behind(seen, window)
    colors *= _exposure(colors[behind], backdrop[behind])
    inside = ndimage.distance_transform_cdt(np.pad(on_object, 1))[1:-1, 1:-1]
    alike = on_object & (_contrast(colors, backdrop) < 1)
    spill = round(_WIDEST_SPILL * seen.frame.K[0, 0])
    is_sunk = _sunk(np.where(on_object, seen.frame.depth[window], np.inf), 2 * spill + 1)
    alike &= (inside < spill) | is_sunk
    alike = ndimage.binary_propagation(alike & ((inside <= _BLURRED) | is_sunk), mask=alike)
    false = np.zeros_like(seen.on_object)
    false[window] = _sharply_bounded(alike, on_object, colors)
    if false.sum() > _MOST_SPILLED * on_object.sum():
        return seen
    frame = replace(seen.frame, depth=np.where(false, np.inf, seen.frame.depth))
    return replace(seen, frame=frame, labels=np.where(false, np.uint8(Label.OTHER), seen.labels))


def _sunk(depth: FloatArray, width: int) -> BoolArray:
    """The pixels in a hollow under `width` across. A web lies in one, unlike a painted mark."""
    return depth > (1 + _SUNK) * ndimage.grey_opening(depth, width, mode="constant", cval=np.inf)


def _contrast(colors: FloatArray, others: FloatArray) -> FloatArray:
    """Below one for the same colour."""
    return np.abs(colors - others).max(axis=-1) / (
        _COLOR_NOISE + _SAME_COLOR * others.mean(axis=-1)
    )


def _sharply_bounded(alike: BoolArray, on_object: BoolArray, colors: FloatArray) -> BoolArray:
    """The patches that end at the object's true outline.

    One that fades into the rest of the object is a part of it with the backdrop's colour.
    """
    if not alike.any():
        return alike
    patches, count = ndimage.label(alike, np.ones((3, 3)))
    away, nearest = ndimage.distance_transform_cdt(~alike, return_indices=True)
    beside = on_object & (away == _BLURRED)
    nearest = tuple(nearest[:, beside])
    is_sharp = _contrast(colors[beside], colors[nearest]) > _SHARP_EDGE
    votes = np.bincount(patches[nearest], np.where(is_sharp, 1, -2), count + 1)
    return alike & (votes >= 0)[patches]
