"""Methods with weights, and those whose networks have one output for each view of a space."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.networks import inputs
from nbv_planner.networks.base import Network, Passes
from nbv_planner.networks.inputs import Sample
from nbv_planner.networks.weights import Card, load_weights, shipped_path
from nbv_planner.planning.options import Calibration, Options
from nbv_planner.planning.scorers.base import Scorer, Situation
from nbv_planner.views import STANDARD_DIRECTIONS, ViewSpace

PAPER_CLOUD_POINTS = 1024
SAME_DIRECTION = np.cos(np.radians(1.0))


@lru_cache(maxsize=32)
def _loaded(path: Path, modified_ns: int) -> tuple[Network, Card]:
    network, card = load_weights(path)
    return network.to("cuda" if torch.cuda.is_available() else "cpu"), card


def weights_at(given: Path | str) -> tuple[Network, Card]:
    """Read once for as long as the file is unchanged."""
    path = Path(given).expanduser()
    if not path.is_file():
        raise InputError(f"there is no weights file {path}")
    return _loaded(path.resolve(), path.stat().st_mtime_ns)


class NetworkScorer(Scorer):
    """A method with weights: the user's, or else the shipped ones."""

    method: str
    network: Network
    calibration: Calibration

    def load(self, space: str) -> None:
        path = self.options.weights or shipped_path(self.method, space)
        self.network, card = weights_at(path)
        if card.method != self.method:
            raise InputError(f"{path} holds weights for {card.method}, not for {self.method}")
        self.calibration, self.is_bayesian = card.calibration, self.network.is_bayesian

    def passes(self, seed: int) -> Passes:
        count = self.options.passes if self.is_bayesian else 1
        return Passes(count, torch.Generator().manual_seed(seed))


class FixedOutput(NetworkScorer):
    """Views that it was not trained on take the score of the nearest trained direction."""

    def __init__(self, views: ViewSpace, options: Options) -> None:
        super().__init__(views, options)
        closest = views.closest_space()
        self.load(closest)
        space = self.network.space
        standard = STANDARD_DIRECTIONS[closest]
        is_standard = standard.shape == views.directions.shape and bool(
            ((standard * views.directions).sum(axis=1) > SAME_DIRECTION).all()
        )
        if is_standard and space != closest:
            raise InputError(
                f"{options.weights} was trained for the {space} views, not the {closest} views: "
                f"use ViewSpace.{space}, or the shipped {self.method} weights, which fit both"
            )
        if not (is_standard and space == closest):
            self.calibration = replace(self.calibration, sigma_view_max=None)
        self._trained = STANDARD_DIRECTIONS[space]

    def score(self, situation: Situation) -> FloatArray:
        used, open_views = np.zeros((2, len(self._trained)), bool)
        upright = situation.belief.upright
        nearest = np.argmax(upright(situation.views.directions) @ self._trained.T, axis=1)
        used[np.argmax(upright(situation.visited) @ self._trained.T, axis=1)] = True
        open_views[nearest[situation.open]] = True
        sample: Sample = {"used": used, "open": open_views & ~used}
        if "voxels" in self.network.reads:
            sample |= inputs.voxel_input(situation)
        elif "cloud" in self.network.reads:
            sample |= inputs.cloud_input(situation, PAPER_CLOUD_POINTS)
        else:
            sample |= inputs.outline_input(situation)
        passes = self.passes(int(situation.rng.integers(2**62)))
        with torch.inference_mode():
            outputs = self.network.predict(self.network.collate([sample]), passes)
        scores = outputs["scores"][0].cpu().numpy()
        # Training never asks about a used direction, so its output means nothing.
        scores = np.where(used, min(0.0, scores.min()), scores)[:, nearest]
        return scores if self.network.is_bayesian else scores[0]


class FixedBayesianPcNbv(FixedOutput):
    """For weights of the `paper` and `compact` presets."""

    method = "bayesian-pc-nbv"


class PcNbv(FixedOutput):
    method = "pc-nbv"


class DbNbv(FixedOutput):
    method = "db-nbv"


class NbvNet(FixedOutput):
    method = "nbv-net"


class NbvNetRegression(FixedOutput):
    method = "nbv-net-regression"
