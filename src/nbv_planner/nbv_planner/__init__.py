"""Next-best-view planning: add the frames seen so far, and decide where to look next."""

from nbv_planner.decision import Decision
from nbv_planner.errors import Cancelled, InputError, MoveError, NbvError
from nbv_planner.frames import CloudFrame, ColorCamera, DepthFrame, Frame
from nbv_planner.planner import Planner
from nbv_planner.planning.methods import METHODS
from nbv_planner.planning.options import Options
from nbv_planner.planning.scorers.base import Scorer, Situation
from nbv_planner.region import Region
from nbv_planner.sensor import Sensor
from nbv_planner.views import ViewSpace

__all__ = [
    "METHODS",
    "Cancelled",
    "CloudFrame",
    "ColorCamera",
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
    "Sensor",
    "Situation",
    "ViewSpace",
]
