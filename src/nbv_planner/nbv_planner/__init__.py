"""Next-best-view planning: add the frames seen so far, and decide where to look next."""

from nbv_planner.decision import Decision
from nbv_planner.errors import Cancelled, InputError, MoveError, NbvError
from nbv_planner.frames import CloudFrame, DepthFrame, Frame
from nbv_planner.methods import METHODS
from nbv_planner.options import Options
from nbv_planner.planner import Planner
from nbv_planner.region import Region
from nbv_planner.scorers.base import Scorer, Situation
from nbv_planner.views import ViewSpace

__all__ = [
    "METHODS",
    "Cancelled",
    "CloudFrame",
    "Decision",
    "DepthFrame",
    "Frame",
    "InputError",
    "MoveError",
    "NbvError",
    "Options",
    "Planner",
    "Region",
    "Scorer",
    "Situation",
    "ViewSpace",
]
