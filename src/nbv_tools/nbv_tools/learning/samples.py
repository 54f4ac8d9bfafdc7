"""One decision as a training sample: what the networks read, and the true answers."""

import numpy as np
from scipy.spatial.distance import cdist

from nbv_planner.common.arrays import BoolArray, IntArray
from nbv_planner.networks import inputs
from nbv_planner.networks.inputs import Sample
from nbv_planner.planning.belief import SIDE
from nbv_planner.planning.evidence.cells import CELL_EXTRAS, CELLS
from nbv_planner.planning.evidence.sightlines import SIGHT_EXTRAS
from nbv_planner.planning.scorers.base import Situation
from nbv_tools.bench.sightings import Sightings, share
from nbv_tools.bench.stages import Stage

PAPER_CLOUD_POINTS = 512

# Datasets from nbv 0.1 lack these arrays. Each is made from the one that is named with it.
ADDED_KEYS = {
    "cell_extras": ("cell_points", lambda old: np.zeros((len(old), CELL_EXTRAS), np.float16)),
    "pair_extras": ("pair_cell", lambda old: np.zeros((len(old), SIGHT_EXTRAS), np.uint8)),
    "cell_outer": ("cell_points", lambda old: np.pad(old[:, None], ((0, 0), (0, 2)))),
    "outer": ("observable", lambda old: old),
}


def fixed_output_sample(situation: Situation) -> Sample:
    """What the networks with one output for each view read."""
    return {
        **inputs.cloud_input(situation, PAPER_CLOUD_POINTS),
        **inputs.outline_input(situation),
        **inputs.voxel_input(situation),
    }


def any_view_sample(
    situation: Situation, stage: Stage, sightings: Sightings, looked_at: BoolArray
) -> Sample:
    """Lines of sight, and the truth points still unseen in each cell and from each view.

    `looked_at` are the truth points that a perfect camera would have covered by now.
    """
    chosen = np.flatnonzero(situation.open)
    sample = inputs.sight_input(situation, chosen)
    unseen = np.flatnonzero(np.unpackbits(sightings.outer & ~sightings.covered(situation.used)))
    cells, cell_count = (
        _cells_of(situation, stage.truth.points[unseen]),
        len(situation.cells.indices),
    )

    def by_cell(among: BoolArray) -> IntArray:
        return np.bincount(cells[among], minlength=cell_count).astype(np.int16)

    covers = np.unpackbits(sightings.covers, axis=1)[:, unseen].astype(bool)
    by_pair = np.array([by_cell(row) for row in covers[chosen]])
    underneath = np.unpackbits(sightings.underneath)[unseen].astype(bool)
    unreadable = looked_at[unseen] & ~underneath
    if stage.noise:
        unreadable[unreadable] = stage.noise.is_dark(stage.truth.points[unseen[unreadable]])
    return sample | {
        "used": situation.used,
        "open": situation.open,
        "gains": sightings.gains(situation.used).astype(np.float32),
        "observable": np.array(sightings.observable, np.float32),
        "outer": np.array(share(sightings.outer), np.float32),
        "pair_points": by_pair[sample["pair_view"], sample["pair_cell"]],
        "cell_points": by_cell(np.logical_or.reduce(covers)),
        "cell_outer": np.column_stack(
            [by_cell(among) for among in (np.ones(len(unseen), bool), underneath, unreadable)]
        ),
    }


def _cells_of(situation: Situation, points: np.ndarray) -> IntArray:
    """For each point, the described cell that it is in or nearest to."""
    unit = situation.belief.upright(situation.views.region.to_unit(points))
    places = np.clip((unit / SIDE + 0.5) * CELLS, 0, CELLS - 1).astype(int)
    flat, which = np.unique(np.ravel_multi_index(places.T, (CELLS,) * 3), return_inverse=True)
    distinct = np.column_stack(np.unravel_index(flat, (CELLS,) * 3))
    return cdist(distinct, situation.cells.indices).argmin(axis=1)[which]
