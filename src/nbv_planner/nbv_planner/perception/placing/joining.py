"""One estimate from the estimates of several placements."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.errors import InputError
from nbv_planner.geometry import invert_pose
from nbv_planner.perception.aligning.fitting import Body, settle
from nbv_planner.perception.aligning.sights import SAMPLES, Sights, sights_of
from nbv_planner.perception.estimate import Estimate, Observation, Placement
from nbv_planner.perception.placing.bodies import body_of, joined
from nbv_planner.perception.placing.searching import Match, match
from nbv_planner.perception.spreading import spread_out
from nbv_planner.region import Region

_MOST_FRAMES = 24  # of each placement
_SYMMETRIC = (
    "Placement {} fits the others equally well in several ways, which all give the same shape. "
    "One was taken; to be sure of it, mark the object or add a placement."
)


class Unmatched(InputError):
    """A placement fits the others in no way, or in several that give different models."""


def join_placements(estimates: Sequence[Estimate], refine_poses: bool = True) -> Estimate:
    """The object's frame is the first placement's world. No hint is used or needed."""
    if len(estimates) == 1:
        return estimates[0]
    placements = [placement for estimate in estimates for placement in estimate.placements]
    if not placements:
        raise InputError("there are no recordings to fuse")
    chosen = [_showing(placement, number) for number, placement in enumerate(placements, 1)]
    sights, bodies, T_body_world = _bodies(placements, chosen)
    size, whole = sights.size, bodies[0]
    poses: dict[int, FloatArray] = {0: np.eye(4)}
    matches: dict[int, Match] = {}
    while waiting := [index for index in range(len(bodies)) if index not in poses]:
        # One that is in doubt may be settled by another that overlaps both.
        matches |= {index: match(sights, whole, bodies[index], size) for index in waiting}
        sure = [i for i in waiting if matches[i].is_sound and not matches[i].matters]
        if not sure:
            raise Unmatched(_why_not(waiting[0], matches[waiting[0]]))
        index = min(sure, key=lambda index: (matches[index].rivals > 0, matches[index].cost))
        poses[index] = matches[index].pose
        whole = joined(whole, bodies[index], poses[index], size)

    cameras: FloatArray = np.vstack(
        [poses[index] @ body.cameras for index, body in enumerate(bodies)]
    )
    owner = np.repeat(np.arange(len(bodies)), [len(body.frames) for body in bodies])
    tolerances = np.full(5, max(found.tolerance for found in matches.values()))
    pairs = np.argwhere(owner[:, None] != owner)
    moves, _ = settle(sights, cameras, owner, pairs, _points_for(pairs), tolerances, size)
    result = []
    for index, placement in enumerate(placements):
        T = invert_pose(T_body_world[0]) @ moves[index] @ poses[index] @ T_body_world[index]
        notes = (_SYMMETRIC.format(index + 1),) if index and matches[index].rivals else ()

        result.append(
            replace(
                placement, T_object_world=T if index else np.eye(4), notes=placement.notes + notes
            )
        )
    is_placed = [seen.left_out is None for p in placements for seen in p.observations]
    if refine_poses and sum(is_placed) == len(cameras):  # else those not chosen would stay behind
        cameras = _refined(sights, moves[owner] @ cameras, tolerances, size)
        refined = dict(zip(chain(*chosen), invert_pose(T_body_world[0]) @ cameras, strict=True))
        result = [_with_poses(placement, refined) for placement in result]
    corners = Region.around(whole.samples[0, :, :3].astype(float) @ T_body_world[0][:3, :3])
    center = corners.center + invert_pose(T_body_world[0])[:3, 3]
    return Estimate(result, Region(tuple(center), corners.diagonal))


def _points_for(pairs: IntArray) -> int:
    return int(np.clip(250_000 // len(pairs), 100, SAMPLES))


def _refined(
    sights: Sights, cameras: FloatArray, tolerances: FloatArray, size: float
) -> FloatArray:
    """Each frame's pose, now that the other side of the object holds it too."""
    pairs, own = np.argwhere(~np.eye(len(cameras), dtype=bool)), np.arange(len(cameras))
    moves, _ = settle(sights, cameras, own, pairs, _points_for(pairs), tolerances, size)
    # The first frame was held still, but is no surer than the others.
    shared = np.eye(4)
    shared[:3, :3] = Rotation.from_matrix(moves[:, :3, :3]).mean().as_matrix()
    shared[:3, 3] = moves[:, :3, 3].mean(axis=0)
    return invert_pose(shared) @ moves @ cameras


def _with_poses(placement: Placement, T_object_camera: dict[Observation, FloatArray]) -> Placement:
    T_world_object = invert_pose(placement.T_object_world)
    observations = [
        replace(seen, frame=replace(seen.frame, T_world_camera=T_world_object @ pose))
        if (pose := T_object_camera.get(seen)) is not None
        else seen
        for seen in placement.observations
    ]
    return replace(placement, observations=observations)


def _showing(placement: Placement, number: int) -> list[Observation]:
    """Frames that show the object well, from the most unlike sides first."""
    placed = [seen for seen in placement.observations if seen.left_out is None]
    pixels = [np.count_nonzero(seen.on_object) for seen in placed]
    showing = [s for s, n in zip(placed, pixels, strict=True) if n > max(50, max(pixels) / 20)]
    if not showing:
        raise InputError(f"placement {number} shows no object")
    return spread_out(showing, _MOST_FRAMES)


def _bodies(
    placements: Sequence[Placement], chosen: Sequence[list[Observation]]
) -> tuple[Sights, list[Body], list[FloatArray]]:
    """The sights of the chosen frames, each placement's body, and each one's T_body_world."""
    supports = [p.support for p, some in zip(placements, chosen, strict=True) for _ in some]
    sights = sights_of([seen for some in chosen for seen in some], supports)
    bodies, frames, start = [], [], 0
    for placement, some in zip(placements, chosen, strict=True):
        cameras = np.array([seen.frame.T_world_camera for seen in some])
        body, T_body_world = body_of(
            sights, start + np.arange(len(some)), cameras, placement.support
        )
        bodies.append(body)
        frames.append(T_body_world)
        start += len(some)
    return sights, bodies, frames


def _why_not(index: int, found: Match) -> str:
    if not found.is_sound:
        return (
            f"placement {index + 1} fits the others in no way: is it of the same object, "
            "unbent, and seen from all round?"
        )
    return (
        f"placement {index + 1} fits the others equally well in {found.rivals + 1} ways, which "
        "give different models: add a third placement, on another side, or mark the object's edge"
    )
