"""Depth and colour from Image and CompressedImage messages alike."""

import io
import struct
from typing import Any

import numpy as np
from PIL import Image

from nbv_planner.common import messages
from nbv_planner.common.arrays import ByteArray, FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import MAX_PIXELS

_DEPTH_HEADER = struct.Struct("<iff")  # compressedDepth's: a format, and two numbers for 32FC1


def is_depth(message: Any) -> bool:
    return _encoding(message) in messages.DEPTH_ENCODINGS


def is_color(message: Any) -> bool:
    if hasattr(message, "encoding"):
        return message.encoding in messages.COLOR_ENCODINGS
    return not is_depth(message) and "compressedDepth" not in message.format


def is_grey(message: Any) -> bool:
    return _encoding(message) == "mono8"


def depth_of(message: Any, unit_m: float | None = None) -> FloatArray:
    """Metres. `unit_m` replaces the unit that the encoding implies."""
    raw = hasattr(message, "encoding")
    depth = messages.depth_from_image(message) if raw else _compressed_depth(message)
    return depth * (unit_m / messages.DEPTH_ENCODINGS[_encoding(message)][1]) if unit_m else depth


def color_of(message: Any) -> ByteArray:
    if hasattr(message, "encoding"):
        return messages.color_from_image(message)
    pixels = np.array(Image.open(io.BytesIO(message.data)).convert("RGB"))
    # The encoder takes its input for BGR, so an image that was handed to it as RGB is swapped.
    return pixels[..., ::-1].copy() if "compressed rgb" in message.format else pixels


def _encoding(message: Any) -> str:
    return (
        message.encoding if hasattr(message, "encoding") else message.format.split(";")[0].strip()
    )


def _compressed_depth(message: Any) -> FloatArray:
    data = bytes(message.data)
    body = data if data.startswith(b"\x89PNG") else data[_DEPTH_HEADER.size :]
    values = np.array(Image.open(io.BytesIO(body))) if body.startswith(b"\x89PNG") else _rvl(body)
    if _encoding(message) != "32FC1":
        return messages.decode_depth(values, 0.001)
    _, scale, shift = _DEPTH_HEADER.unpack_from(data)  # of inverse depth
    return (scale / (np.where(values > 0, values, np.nan) - shift)).astype(np.float32)


def _rvl(data: bytes) -> np.ndarray:
    """Runs of zeros, and of differences between readings, in numbers of three bits a nibble."""
    width, height = struct.unpack_from("<II", data)
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError("a compressedDepth image is neither PNG nor RVL")
    words = np.frombuffer(data, "<u4", (len(data) - 8) // 4, 8)
    nibbles = (words[:, None] >> np.arange(28, -1, -4) & 0xF).ravel()
    starts = np.flatnonzero(np.concatenate([[True], nibbles[:-1] < 8]))
    places = np.arange(len(nibbles)) - np.repeat(starts, np.diff(starts, append=len(nibbles)))
    numbers = np.add.reduceat((nibbles & 7) << 3 * places, starts)
    is_reading, is_difference = np.zeros(width * height, bool), np.zeros(len(numbers), bool)
    pixel = position = 0
    while pixel < width * height:
        zeros, count = numbers[position : position + 2].tolist()
        is_reading[pixel + zeros : pixel + zeros + count] = True
        is_difference[position + 2 : position + 2 + count] = True
        pixel, position = pixel + zeros + count, position + 2 + count
    folded = numbers[is_difference]  # the sign is in the lowest bit
    values = np.zeros(width * height, np.uint16)
    values[is_reading] = np.cumsum(folded >> 1 ^ -(folded & 1))
    return values.reshape(height, width)
