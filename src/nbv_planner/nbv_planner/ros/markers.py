"""A decision, drawn for RViz."""

import numpy as np
from geometry_msgs.msg import Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from nbv_planner.decision import Decision
from nbv_planner.ros.convert import point_msg
from nbv_planner.views import ViewSpace

_LOW, _HIGH = np.array([0.27, 0.0, 0.33]), np.array([0.99, 0.91, 0.14])
_REFUSED = ColorRGBA(r=0.9, g=0.1, b=0.1, a=0.7)
_CLOSED = ColorRGBA(r=0.5, g=0.5, b=0.5, a=0.3)


def decision_markers(
    decision: Decision, views: ViewSpace, refused: list[int], header: Header
) -> MarkerArray:
    """Scored candidates from purple to yellow, the others grey, and refused views ringed in red."""

    def balls(name: str, which: np.ndarray | list[int], size: float, color: ColorRGBA) -> Marker:
        points = [point_msg(xyz) for xyz in views.positions[which].tolist()]
        across = size * views.region.diagonal
        return Marker(
            header=header,
            ns=name,
            type=Marker.SPHERE_LIST,
            action=Marker.ADD if points else Marker.DELETE,
            scale=Vector3(x=across, y=across, z=across),
            color=color,
            points=points,
        )

    scored = decision.scores != 0
    candidates = balls("candidates", scored, 0.06, ColorRGBA(a=1.0))
    if scored.any():
        scores = decision.scores[scored]
        shares = (scores - scores.min()) / max(float(np.ptp(scores)), 1e-12)
        colors = _LOW + shares[:, None] * (_HIGH - _LOW)
        candidates.colors = [ColorRGBA(r=r, g=g, b=b, a=1.0) for r, g, b in colors.tolist()]
    others = [balls("closed", ~scored, 0.03, _CLOSED), balls("refused", refused, 0.11, _REFUSED)]
    return MarkerArray(markers=[candidates, *others])
