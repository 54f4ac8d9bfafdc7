"""One trainer for every network: resumable, on CPU or CUDA, alone or under torchrun."""

import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from nbv_planner.errors import InputError, NbvError
from nbv_planner.networks.base import ANY_SPACE, Batch, Network, Passes
from nbv_planner.networks.weights import Card, load_weights, save_weights, shipped_path
from nbv_planner.planning.methods import DEFAULT_METHOD
from nbv_tools.learning import dataset
from nbv_tools.learning.batches import Batches
from nbv_tools.learning.checkpoint import (
    RunState,
    restore_checkpoint,
    save_checkpoint,
    settings_to_resume,
)
from nbv_tools.learning.curve import validate, write_curve
from nbv_tools.learning.losses import labels_for, loss_of
from nbv_tools.learning.optimizer import fast_optimizers
from nbv_tools.learning.settings import DEFAULT_MINUTES, TrainSettings

HEAD_PASSES = 16  # in training; a spread can only be learned from several
TRUNK_PASSES = 4
CURVE_POINTS = 8
CHECKPOINT_EVERY_S = 60
VALIDATION_SAMPLES = 384


class Trainer:
    def __init__(self, datasets: list[Path], out: Path, settings: TrainSettings) -> None:
        self.out, self.checkpoint = out, out / "checkpoint.safetensors"
        if self.checkpoint.exists():
            settings = settings_to_resume(self.checkpoint, settings)
        self.settings, self.shape = settings, settings.shape()
        spaces = {dataset.read_recipe(folder).space for folder in datasets}
        if self.shape.takes_any_view:
            spaces = {ANY_SPACE}
        elif len(spaces) > 1 or ANY_SPACE in spaces:
            raise InputError(
                f"this network learns one view space: give only sphere datasets, or only circuit "
                f"and arm ones, or train {DEFAULT_METHOD}'s any-view preset"
            )
        self.train_shards = dataset.shards(datasets, "train")
        self.validation_shards = dataset.shards(datasets, "validation")
        self.device, self.rank, self.world = _join_workers()
        if len(self.train_shards) < self.world:
            raise InputError(f"{len(self.train_shards)} training meshes in the dataset are too few")
        self.state = RunState(settings, spaces.pop())
        torch.manual_seed(settings.seed)
        self.network = Card(settings.method, self.state.space, self.shape).build().to(self.device)
        self.optimizers = _optimizers(self.network, settings)
        if self.checkpoint.exists():
            self.state = restore_checkpoint(
                self.checkpoint, self.state, self.network, self.optimizers
            )
        elif (out / "weights.safetensors").exists():
            raise InputError(f"{out} already holds weights; choose a new --out")
        elif settings.start_from:
            _start_from(self.network, settings.start_from)
        self.keys = (*self.network.reads, *labels_for(self.shape))
        self.total_steps = settings.steps
        if settings.as_published and not (settings.steps or settings.minutes):
            count = sum(len(dataset.read_shard(path, ["used"])) for path in self.train_shards)
            self.total_steps = math.ceil(settings.schedule().epochs * count / self.samples_a_step)

    @property
    def samples_a_step(self) -> int:
        return self.settings.schedule().batch * self.world

    @property
    def progress(self) -> float:
        if self.total_steps:
            return self.state.step / self.total_steps
        return self.state.seconds / (60 * (self.settings.minutes or DEFAULT_MINUTES))

    def run(self, on_step: Callable[[float, RunState], None] = lambda *_: None) -> Path:
        """Train to the end, and return the weights file. Ctrl-C keeps a checkpoint."""
        self.out.mkdir(parents=True, exist_ok=True)
        weights = self.out / "weights.safetensors"
        if self.progress >= 1 and weights.exists():
            return weights
        model = DistributedDataParallel(self.network) if self.world > 1 else self.network
        rng = np.random.default_rng([self.settings.seed, self.rank, self.state.step])
        order_seed, dropout_seed = rng.integers(2**62, size=2).tolist()
        shards = self.train_shards[self.rank :: self.world]
        batches = Batches(self.network, shards, self.keys, self.settings, order_seed).on(
            self.device
        )
        passes = Passes(self._pass_count(), torch.Generator(self.device).manual_seed(dropout_seed))
        losses, saved_at = [], time.monotonic()
        try:
            while self.progress < 1:
                losses.append(self._step(model, batches, passes))
                if self.progress * CURVE_POINTS >= len(self.state.curve) + 1:
                    self._extend_curve(losses)
                if time.monotonic() - saved_at > CHECKPOINT_EVERY_S:
                    self._save_checkpoint()
                    saved_at = time.monotonic()
                on_step(min(1.0, self.progress), self.state)
        except KeyboardInterrupt:
            self._save_checkpoint()
            raise
        if self.rank == 0:
            save_weights(weights, self.network, self._card())
        self._save_checkpoint()
        if self.world > 1:
            distributed.destroy_process_group()
        return weights

    def _step(self, model: torch.nn.Module, batches: Iterator[Batch], passes: Passes) -> float:
        started = self._clock()
        batch = next(batches)
        # Sums over thousands of lines of sight need more digits than bfloat16 has.
        halved = _has_bf16(self.device) and not self.shape.takes_any_view
        with torch.autocast(self.device.type, torch.bfloat16, enabled=halved):
            outputs = model(batch, passes)
        loss = loss_of(self.network, outputs, batch, self.settings.as_published)
        if not loss.isfinite():
            raise NbvError(f"training diverged at step {self.state.step}; try another --seed")
        model.zero_grad()
        loss.backward()
        if not self.settings.as_published:
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        rate = self.settings.learning_rate(self.state.step, self.progress)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.step()
        spent = torch.tensor(self._clock() - started, device=self.device)
        if self.world > 1:  # every worker must agree on when the run ends
            distributed.all_reduce(spent, distributed.ReduceOp.MAX)
        self.state.step, self.state.seconds = self.state.step + 1, self.state.seconds + float(spent)
        return loss.item()

    def _clock(self) -> float:
        """On one thread, CPU time, so that equal budgets stay equal on a busy machine."""
        alone = self.device.type == "cpu" and torch.get_num_threads() == 1
        return time.process_time() if alone else time.perf_counter()

    def _pass_count(self) -> int:
        if self.settings.as_published or not self.network.is_bayesian:
            return 1
        return TRUNK_PASSES if self.shape.trunk_dropout else HEAD_PASSES

    def _extend_curve(self, losses: list[float]) -> None:
        point = {"samples": self.state.step * self.samples_a_step, "loss": float(np.mean(losses))}
        losses.clear()
        self.state.curve.append(point)
        if self.rank == 0:
            by_shard = (dataset.read_shard(path, self.keys) for path in self.validation_shards)
            held_out = list(islice((s for shard in by_shard for s in shard), VALIDATION_SAMPLES))
            point |= validate(self.network, held_out[: 32 if self.shape.paper else None])
            write_curve(self.out, self.state.curve)

    def _save_checkpoint(self) -> None:
        if self.rank == 0:
            save_checkpoint(self.checkpoint, self.state, self.network, self.optimizers)

    def _card(self) -> Card:
        training = {
            **asdict(self.settings),
            "start_from": self.settings.start_from and Path(self.settings.start_from).name,
            "meshes": len(self.train_shards),
            "samples": self.state.step * self.samples_a_step,
            "seconds": round(self.state.seconds),
            "workers": self.world,
        }
        return Card(self.settings.method, self.state.space, self.shape, training=training)


def _start_from(network: Network, source: str) -> None:
    """Copy a file's or a shipped method's weights. The network may have more layers than they."""
    shipped = shipped_path(source, ANY_SPACE)
    theirs = load_weights(shipped if shipped.is_file() else Path(source).expanduser())[
        0
    ].state_dict()
    ours = network.state_dict()
    if any(name not in ours or ours[name].shape != theirs[name].shape for name in theirs):
        raise InputError(f"cannot start from {source}: it is a network of another shape")
    network.load_state_dict(theirs, strict=False)


def _join_workers() -> tuple[torch.device, int, int]:
    """This process's device, its rank, and the number of processes that torchrun started."""
    cuda = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if cuda else "cpu")
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return device, 0, 1
    if cuda:
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if cuda else "gloo")
    return device, distributed.get_rank(), distributed.get_world_size()


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _optimizers(network: Network, settings: TrainSettings) -> list[torch.optim.Optimizer]:
    schedule = settings.schedule()
    if not settings.as_published:
        return fast_optimizers(network, schedule.learning_rate)
    rank_branch = ("rank.", "extractor.") if network.shape.family == "db-nbv" else ()
    groups = [
        {
            "params": [weight],
            "weight_decay": schedule.rank_weight_decay
            if name.startswith(rank_branch)
            else schedule.weight_decay,
        }
        for name, weight in network.named_parameters()
    ]
    return [torch.optim.Adam(groups, schedule.learning_rate)]
