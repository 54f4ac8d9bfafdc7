"""An endless stream of training batches, prepared in other processes when a GPU needs feeding."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from joblib import cpu_count
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from nbv_planner.networks.base import ANY_SPACE, Batch, Network
from nbv_planner.networks.inputs import Sample
from nbv_tools.learning import dataset
from nbv_tools.learning.augment import fewer_views, symmetry_count, transformed
from nbv_tools.learning.settings import TrainSettings

MANY_CELLS = 700
MOST_READERS = 8  # processes for each GPU


@dataclass
class Batches(IterableDataset[Sample]):
    network: Network
    shards: list[Path]
    keys: tuple[str, ...]
    settings: TrainSettings
    seed: int

    def on(self, device: torch.device) -> Iterator[Batch]:
        """On a CPU the trainer reads for itself, since it needs the cores more."""
        on_gpu = device.type == "cuda"
        spare_cores = cpu_count() // max(torch.cuda.device_count(), 1) - 1
        readers = min(MOST_READERS, spare_cores, len(self.shards)) if on_gpu else 0
        for batch in DataLoader(self, None, num_workers=max(readers, 0), pin_memory=on_gpu):
            yield {key: rows.to(device, non_blocking=True) for key, rows in batch.items()}

    def __iter__(self) -> Iterator[Sample]:
        reader = get_worker_info()
        first, step = (reader.id, reader.num_workers) if reader else (0, 1)
        samples = self._samples(self.shards[first::step], np.random.default_rng([self.seed, first]))
        while True:
            yield self.network.joined(list(islice(samples, self.settings.schedule().batch)))

    def _samples(self, shards: list[Path], rng: np.random.Generator) -> Iterator[Sample]:
        space = self.network.space
        for sample in dataset.stream(shards, self.keys, rng):
            if space == ANY_SPACE:
                # A few first decisions have many times the usual cells, and would take most time.
                if rng.random() * len(sample["cell_indices"]) < MANY_CELLS:
                    yield fewer_views(sample, rng)
            elif self.settings.as_published:
                yield sample
            else:
                yield transformed(sample, space, int(rng.integers(symmetry_count(space))))
