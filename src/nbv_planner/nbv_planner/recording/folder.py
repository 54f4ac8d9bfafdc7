"""From what a layout lists to frames: options, intrinsics files, gaps and long sequences."""

import logging
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from nbv_planner.common.lens import Lens
from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame
from nbv_planner.recording import series
from nbv_planner.recording.agreement import fits_better, spread
from nbv_planner.recording.images import FrameFiles, Listing, image_header, read_frames
from nbv_planner.recording.lens_files import (
    find_lens_files,
    lens_from_option,
    read_lens,
    stated_depth_unit,
)
from nbv_planner.recording.options import PoseConvention, ReadOptions, Recording, frames_of_a_video
from nbv_planner.recording.settling import settle

_OTHER_FOCAL_LENGTHS = (0.7, 0.8, 0.9, 1.1, 1.2, 1.4)  # times the usual one

_logger = logging.getLogger(__name__)


def read_listing(listing: Listing, folder: Path, options: ReadOptions) -> Recording:
    frames, convention, usual_lens = listing.frames, listing.convention, None
    lens_files = []
    if options.intrinsics:
        given = lens_from_option(options.intrinsics)
        lens_files = [Path(options.intrinsics)]
        for frame in frames:
            frame.lens = given
    elif any(frame.lens is None for frame in frames):
        lens_files = _add_lenses(frames, folder)
        if frames[0].lens is None and (usual_lens := _usual_lens(listing)):
            frames = [replace(frame, lens=usual_lens) for frame in frames]
    unit_m = options.depth_unit_m
    if not (unit_m or frames[0].depth_unit_m) and image_header(frames[0].depth)[1] != "F":
        unit_m = stated_depth_unit([*lens_files, *sorted(folder.glob("config*.json"))])
    for frame in frames:
        frame.depth_unit_m = unit_m or frame.depth_unit_m
    unit_is_stated = all(frame.depth_unit_m for frame in frames)
    if not unit_is_stated:
        frames = [replace(frame, depth_unit_m=None) for frame in frames]
    if options.pose_direction:
        convention = convention._replace(
            world_to_camera=options.pose_direction == "world-to-camera"
        )
    if frames[0].pose is None:
        convention = PoseConvention()
    images = settle(read_frames(frames), convention, unit_is_stated)
    if usual_lens:
        _check_usual_lens(images, usual_lens, folder)
    return Recording(images, listing.region)


def usable_part(listing: Listing, folder: Path) -> Listing:
    """Without frames that lack an image or a pose, and thinned if it is a long video."""
    frames = listing.frames
    if not frames:
        raise InputError(f"{folder} lists no frames")
    frames = _without(frames, [not frame.depth.exists() for frame in frames], "does not exist")
    if any(frame.pose is not None for frame in frames):
        frames = _without(frames, [frame.pose is None for frame in frames], "has no pose")
    most = frames_of_a_video(len(frames), math.prod(image_header(frames[0].depth)[0]))
    if (step := math.ceil(len(frames) / most)) > 1:
        _logger.warning(f"One in {step} of the {len(frames):,} frames is used.")
    frames = frames[::step]
    for frame in frames:
        frame.color = frame.color if frame.color and frame.color.exists() else None
    return replace(listing, frames=frames)


def _without(frames: list[FrameFiles], lacking: list[bool], fault: str) -> list[FrameFiles]:
    if any(lacking):
        first, count = frames[lacking.index(True)].depth, sum(lacking)
        if all(lacking):
            raise InputError(f"{first} {fault}")
        others = f", and so are {count - 1} more of the {len(frames)}" if count > 1 else ""
        _logger.warning(f"{first} {fault}: that frame is left out{others}.")
    return [frame for frame, lacks in zip(frames, lacking, strict=True) if not lacks]


def _add_lenses(frames: list[FrameFiles], folder: Path) -> list[Path]:
    """Returns the files that the depth camera's came from."""
    depths = [frame.depth for frame in frames]
    files = find_lens_files(folder, series.files_in(folder))
    lenses, color_lenses = (_lens_of_each(depths, paths, folder) for paths in files)
    for frame, lens, color_lens in zip(frames, lenses, color_lenses, strict=True):
        frame.lens, frame.color_lens = frame.lens or lens, color_lens
    return files[0]


def _lens_of_each(depths: list[Path], paths: list[Path], folder: Path) -> list[Lens | None]:
    groups = [group for group in series.grouped(paths, folder) if len(group) > 1]
    if all(beside := series.best_partners(depths, groups)):
        return [read_lens(path) for path in beside if path]
    lenses = [read_lens(path) for path in paths]
    for path, lens in zip(paths, lenses, strict=True):
        if not np.allclose(lens.K, lenses[0].K, atol=0.01):
            raise InputError(f"{paths[0]} and {path} differ: choose with --intrinsics FILE")
    return [lenses[0] if lenses else None] * len(depths)


def _usual_lens(listing: Listing) -> Lens | None:
    lens = listing.usual_lens
    return lens if lens and lens.size == image_header(listing.frames[0].depth)[0] else None


def _check_usual_lens(frames: list[DepthFrame], lens: Lens, folder: Path) -> None:
    sample, focal = spread(frames), lens.K[0, 0]
    for factor in _OTHER_FOCAL_LENGTHS:
        if fits_better([replace(f, K=f.K * (factor, factor, 1)) for f in sample], sample):
            raise InputError(
                f"{folder} states no intrinsics, and its frames do not fit this layout's usual "
                f"focal length of {focal:g}: give --intrinsics FX,FY,CX,CY"
            )
    _logger.warning(
        f"{folder} states no intrinsics, so this layout's usual focal length of {focal:g} is "
        "used. For another camera, give --intrinsics FX,FY,CX,CY."
    )
