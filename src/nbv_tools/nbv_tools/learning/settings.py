"""How a network is trained: our schedule, or its paper's."""

from dataclasses import dataclass, replace

from nbv_planner.errors import InputError
from nbv_planner.networks.presets import PRESETS, Shape, preset

DEFAULT_MINUTES = 10.0
WARM_UP = 0.03  # shares of the run
COOL_DOWN = 0.7
GENTLER = 0.6  # of the learning rate, so that weights to start from are not forgotten


@dataclass(frozen=True)
class Schedule:
    batch: int
    learning_rate: float
    epochs: int = 0
    weight_decay: float = 0.0
    rank_weight_decay: float = 0.0
    decay_every: int = 0  # steps between cuts of the learning rate to 0.7 of itself


FAST = Schedule(batch=32, learning_rate=1e-2)
FAST_ANY_VIEW = Schedule(batch=10, learning_rate=6e-3)  # a sample holds thousands of labels
# DB-NBV gives no length, so it takes the thesis's; the regression form takes NBV-Net's schedule.
PUBLISHED = {
    "pc-nbv": Schedule(32, 1e-2, 300, weight_decay=1e-6),
    "db-nbv": Schedule(32, 1e-4, 300, 1e-4, rank_weight_decay=5e-4, decay_every=50_000),
    "nbv-net": Schedule(1000, 1e-3, 1000),
    "nbv-net-regression": Schedule(1000, 1e-3, 1000),
}


@dataclass(frozen=True)
class TrainSettings:
    method: str = "bayesian-pc-nbv"
    recipe: str = "fast"
    preset: str | None = None
    minutes: float | None = None
    steps: int | None = None
    batch: int | None = None
    trunk_dropout: float | None = None
    head_dropout: float | None = None
    seed: int = 0
    start_from: str | None = None  # a weights file, or a method whose shipped weights take any view

    def __post_init__(self) -> None:
        if self.recipe not in ("fast", "paper"):
            raise InputError(f"unknown recipe {self.recipe!r}; choose fast or paper")
        if self.minutes is not None and self.steps is not None:
            raise InputError("give the run's length in minutes or in steps, not both")
        for name in ("minutes", "steps", "batch"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{name} must be above zero, not {value}")
        for rate in (self.trunk_dropout, self.head_dropout):
            if rate is not None and not 0 <= rate < 1:
                raise InputError(f"a dropout rate must be from 0 to under 1, not {rate}")
        if self.as_published and self.preset not in (None, "paper"):
            raise InputError("the paper recipe trains the paper preset")
        self.shape()

    @property
    def as_published(self) -> bool:
        return self.recipe == "paper"

    def shape(self) -> Shape:
        shape = preset(self.method, self.preset or self._usual_preset())
        if self.trunk_dropout and (shape.takes_any_view or not shape.edge_blocks):
            raise InputError(f"{self.method} has no trunk dropout; use the head's")
        rates = {"trunk_dropout": self.trunk_dropout, "head_dropout": self.head_dropout}
        given = {name: rate for name, rate in rates.items() if rate is not None}
        return replace(shape, **given)  # type: ignore[arg-type]

    def _usual_preset(self) -> str:
        if self.as_published:
            return "paper"
        has_any_view = "any-view" in PRESETS.get(self.method, ()) and not self.trunk_dropout
        return "any-view" if has_any_view else "compact"

    def schedule(self) -> Schedule:
        fast = FAST_ANY_VIEW if self.shape().takes_any_view else FAST
        if self.start_from:
            fast = replace(fast, learning_rate=fast.learning_rate * GENTLER)
        schedule = PUBLISHED[self.shape().family] if self.as_published else fast
        return replace(schedule, batch=self.batch or schedule.batch)

    def learning_rate(self, step: int, progress: float) -> float:
        schedule = self.schedule()
        if self.as_published:
            cuts = step // schedule.decay_every if schedule.decay_every else 0
            return schedule.learning_rate * 0.7**cuts
        ramp = min(progress / WARM_UP + 0.02, 1, (1 - progress) / COOL_DOWN + 0.01)
        return schedule.learning_rate * ramp
