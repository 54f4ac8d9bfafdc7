"""Who won a benchmark, in a sentence, and each method's colour on its page."""

import numpy as np

from nbv_planner import METHODS
from nbv_planner.common.arrays import FloatArray
from nbv_tools.bench.contenders import ORACLE
from nbv_tools.bench.summary import estimate

_COLORS = (
    *("#0b62d6", "#e8590c", "#2b8a3e", "#c2255c", "#b08900", "#0c8599"),
    *("#7048e8", "#8d5524", "#f06595", "#74b816", "#868e96"),
)


def verdict(areas: dict[str, FloatArray]) -> str:
    """From each method's AUC on each scan. Level means that the paired interval holds zero."""
    best, *others = sorted(areas.keys() - {ORACLE}, key=lambda name: (-areas[name].mean(), name))
    if not others:
        return f"Only {best} was run; repeat --method to compare it with others."
    if len(areas[best]) < 2:
        return f"{best} covered the surface soonest, but one scan cannot tell that from chance."
    leads = {name: estimate(areas[best] - areas[name]) or {} for name in others}
    level = [name for name, lead in leads.items() if lead["mean"] <= lead["interval"]]
    behind = [name for name in others if name not in level]
    sentence = f"{best} covered the surface soonest"
    if level:
        sentence += f", and is level with {_listed(level)} to within chance"
    return sentence + (f"; it is clearly ahead of {_listed(behind)}." if behind else ".")


def colors(labels: list[str]) -> dict[str, str]:
    """A built-in method has the same colour on every page. Others get hues that are far apart."""
    known = {ORACLE: "#000000", **dict(zip(METHODS, _COLORS, strict=True))}
    others = [label for label in labels if label not in known]
    hues = (300 + 137.5 * np.arange(len(others))) % 360
    known |= {label: f"hsl({hue:.0f}, 90%, 27%)" for label, hue in zip(others, hues, strict=True)}
    return {label: known[label] for label in labels}


def _listed(names: list[str]) -> str:
    separator = "; " if "," in "".join(names) else ", "  # a name with options has commas
    return " and ".join(filter(None, [separator.join(names[:-1]), names[-1]]))
