"""The planner's answer."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from nbv_planner.common.arrays import FloatArray


@dataclass(frozen=True, eq=False)
class Decision:
    """Where to look next, and how sure the planner is. Each σ is None for a certain method."""

    view: int | None  # None only if no view is open
    scores: FloatArray  # (N,) the worth of each move, best at `view`; zero for closed views
    proposed: int | None  # the method's own choice, before the gate
    accepted: bool = True  # True: `view` is `proposed`. False: the gate refused it
    done: bool = False  # another view is not worth taking
    mean: FloatArray | None = None  # (N,) the mean of the Monte Carlo passes, before the gate
    sigma_accuracy: float | None = None
    sigma_view: FloatArray | None = None
    sigma_mean: float | None = None
    sigma_nbv: float | None = None
    sigma_whole: float | None = None
    limit: float | None = None  # the most uncertainty that the gate accepts
    completeness: float | None = None  # estimated share seen of the whole outer surface
    pose: FloatArray | None = None  # T_world_camera of `view`
    chosen_by: str | None = None  # the method, its fallback, or `farthest` until the object is seen
    advice: str = ""  # what is missing, why, and what to do

    def to_dict(self) -> dict[str, Any]:
        """Every field, ready for JSON."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in values.items()}
