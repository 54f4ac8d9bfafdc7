"""The sizes of each network: as published, and compact enough to train on a CPU."""

from dataclasses import dataclass, replace
from typing import Literal

from nbv_planner.errors import InputError


@dataclass(frozen=True)
class Shape:
    """Everything needed to rebuild a network. Each family reads the fields it has."""

    family: Literal[
        "pc-nbv", "any-view-pc-nbv", "db-nbv", "nbv-net", "nbv-net-regression", "visibility-net"
    ]
    paper: bool  # the published input, layers and raw outputs
    trunk: tuple[int, ...]  # widths of the convolutions
    head: tuple[int, ...] = ()  # widths of the fully connected layers
    edge_blocks: int = 0
    neighbours: int = 0
    attention_width: int = 0  # 0: as wide as its input, as published
    trunk_dropout: float = 0.0
    head_dropout: float = 0.0

    @property
    def takes_any_view(self) -> bool:
        """Whether it is asked about poses. The others have one output for each view of a space."""
        return self.family in ("any-view-pc-nbv", "visibility-net")


_POINTS_PAPER = Shape("pc-nbv", True, (1024, 1024), (1024, 512, 256), edge_blocks=4, neighbours=16)
_POINTS_COMPACT = Shape(
    "pc-nbv", False, (96,), (160, 160), edge_blocks=1, neighbours=4, attention_width=32
)
_SIGHTLINES = Shape("visibility-net", False, (56, 56, 56), (48, 32), head_dropout=0.3)
_ANY_VIEW = replace(
    _SIGHTLINES,
    family="any-view-pc-nbv",
    edge_blocks=2,
    neighbours=6,
    attention_width=32,
)

PRESETS: dict[str, dict[str, Shape]] = {
    "bayesian-pc-nbv": {
        "paper": replace(_POINTS_PAPER, trunk_dropout=0.5),
        "compact": replace(_POINTS_COMPACT, head_dropout=0.15),
        "any-view": _ANY_VIEW,
    },
    "pc-nbv": {"paper": _POINTS_PAPER, "compact": _POINTS_COMPACT},
    "db-nbv": {
        "paper": replace(_POINTS_PAPER, family="db-nbv"),
        "compact": replace(
            _POINTS_COMPACT, family="db-nbv", trunk=(64,), attention_width=24, head_dropout=0.15
        ),
    },
    "nbv-net": {
        "paper": Shape("nbv-net", True, (10, 12, 8), (1500, 500, 100, 50)),
        "compact": Shape("nbv-net", False, (16, 24, 16), (160, 160)),
    },
    "nbv-net-regression": {
        "paper": Shape("nbv-net-regression", True, (16, 32, 64, 64), (1500, 500, 100, 50)),
        "compact": Shape("nbv-net-regression", False, (16, 24, 16), (160, 160)),
    },
    "visibility-net": {"compact": _SIGHTLINES},
}


def preset(method: str, name: str) -> Shape:
    """The named preset of a learned method."""
    if method not in PRESETS:
        raise InputError(f"{method!r} is not a learned method; choose from {', '.join(PRESETS)}")
    if name not in PRESETS[method]:
        raise InputError(f"{method} has no preset {name!r}; it has {', '.join(PRESETS[method])}")
    return PRESETS[method][name]
