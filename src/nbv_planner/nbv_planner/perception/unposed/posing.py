"""The estimate of frames that came without poses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import Frame
from nbv_planner.geometry import invert_pose, unit_vectors
from nbv_planner.perception.aligning.sights import Sights, sights_of
from nbv_planner.perception.estimate import Estimate, Placement
from nbv_planner.perception.tracker import track
from nbv_planner.perception.unposed.chaining import AMBIGUOUS, Chain, Chainer
from nbv_planner.perception.unposed.labelling import label_singly
from nbv_planner.perception.unposed.motion import has_moved
from nbv_planner.region import Region

_NO_OBJECT = "it shows no object"
_FEWEST_PIXELS = 50
_SAME_TILT = np.cos(np.radians(3))


def track_any(
    frames: Sequence[Frame],
    region: Region | None = None,
    *,
    support_z: float | None = None,
    refine_poses: bool = True,
    crop: bool = True,
) -> Estimate:
    """`track`, which also takes frames that all have one pose and yet show different things."""
    poses = [frame.T_world_camera for frame in frames]
    if len(poses) > 1 and all(np.allclose(pose, poses[0], 0, 1e-6) for pose in poses):
        singles = label_singly([frame.as_depth() for frame in frames], region, support_z, crop)
        first, *others = (single.observations[0] for single in singles)
        if any(has_moved(first, seen) for seen in others):
            return join_frames(singles)
    return track(frames, region, support_z=support_z, refine_poses=refine_poses, crop=crop)


def join_frames(singles: Sequence[Placement]) -> Estimate:
    """One estimate from placements of one frame each, which all have the same pose.

    The world is that pose's, with the object where the first placed frame has it.
    """
    observations = [single.observations[0] for single in singles]
    usable = [i for i, seen in enumerate(observations) if seen.on_object.sum() >= _FEWEST_PIXELS]
    left_out = dict.fromkeys(set(range(len(singles))) - set(usable), _NO_OBJECT)
    _require_most(left_out, len(singles))
    sights = sights_of([observations[i] for i in usable], [singles[i].support for i in usable])
    on_table = _share_supports(sights)
    chain = _longest_chain(sights, on_table)
    left_out |= {usable[row]: reason for row, reason in chain.left_out.items()}
    _require_most(left_out, len(singles))

    first = min(set(range(len(usable))) - set(chain.left_out))
    anchor = singles[usable[first]]
    T_world_chain = anchor.observations[0].frame.T_world_camera @ invert_pose(chain.cameras[first])
    for index, camera, misfit in zip(usable, chain.cameras, chain.misfits, strict=True):
        frame = replace(observations[index].frame, T_world_camera=T_world_chain @ camera)
        observations[index] = replace(observations[index], frame=frame, misfit=float(misfit))
    observations = [replace(seen, left_out=left_out.get(i)) for i, seen in enumerate(observations)]
    placed = [seen for seen in observations if seen.left_out is None]
    region = Region.around(np.vstack([s.frame.world_points(s.on_object)[::20] for s in placed]))
    how = "as turns on the support" if on_table else "with no support to go by"
    note = f"The frames have no poses of their own: {len(placed)} were placed {how}."
    return Estimate([Placement(observations, anchor.support, notes=(note, *anchor.notes))], region)


def _longest_chain(sights: Sights, on_table: bool) -> Chain:
    count = len(sights.images)
    levels = np.array([_level(sights, row, on_table) for row in range(count)])
    if count == 1:
        return Chain(levels, {}, np.zeros(1))
    chainer = Chainer(sights, levels, on_table)
    chains = [chainer.chain(0)]
    if len(chains[0].left_out) > count // 5:  # the first frame may be the odd one
        chains.append(chainer.chain(int(np.median(list(chains[0].left_out)) + 0.5)))
    return min(chains, key=lambda chain: len(chain.left_out))


def _share_supports(sights: Sights) -> bool:
    """Give all frames of a fixed camera the same support. True if every frame then has one."""
    planes = sights.lenses[:, 4:]
    found = planes[:, :3].any(axis=1)
    if found.any():
        usual = np.median(planes[found], axis=0)
        usual[:3] = unit_vectors(usual[:3])
        middles = sights.samples[:, :, :3].mean(axis=1)
        heights = (
            np.einsum("ij,ij->i", planes[:, :3] - usual[:3], middles) - planes[:, 3] + usual[3]
        )
        same = (planes[:, :3] @ usual[:3] > _SAME_TILT) & (np.abs(heights) < 0.02 * sights.size)
        if same.mean() > 0.6:
            planes[~same] = usual
    return bool(planes[:, :3].any(axis=1).all())


def _level(sights: Sights, row: int, on_table: bool) -> FloatArray:
    """T_level_camera: z is the support's normal, and the origin is on it, under the object.

    Without a support the axes are the camera's, and the origin is inside the object.
    """
    points, T = sights.samples[row, :, :3].astype(float), np.eye(4)
    middle = points.mean(axis=0)
    if on_table:
        up, offset = sights.lenses[row, 4:7], sights.lenses[row, 7]
        right = unit_vectors(np.cross((0, 1, 1) if up[0] ** 2 < 0.5 else (0, 0, 1), up))
        T[:3, :3] = right, np.cross(up, right), up
        middle -= (middle @ up - offset) * up
    else:
        middle += unit_vectors(middle) * np.sqrt(np.linalg.eigvalsh(np.cov(points.T))[1])
    T[:3, 3] = -T[:3, :3] @ middle
    return T


def _require_most(left_out: dict[int, str], count: int) -> None:
    if 2 * len(left_out) <= count - (count == 2):
        return
    reason = Counter(left_out.values()).most_common(1)[0][0]
    numbers = [str(index + 1) for index in sorted(left_out)]
    advice = (
        "the object looks the same from several sides, so stick a few marks on it"
        if reason == AMBIGUOUS
        else "keep the whole object in view on one side, and turn it by at most 60° a frame"
    )
    raise InputError(
        f"the frames have no poses, and {len(numbers)} of {count} cannot be placed "
        f"({', '.join(numbers[:12])}{', …' * (len(numbers) > 12)}). For most, {reason}: {advice}"
    )
