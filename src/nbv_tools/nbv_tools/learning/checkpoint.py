"""A training run's whole state in one safetensors file."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from nbv_planner.common.files import atomic_path
from nbv_planner.errors import InputError
from nbv_planner.networks.base import ANY_SPACE
from nbv_tools.learning.settings import TrainSettings

FORMAT_VERSION = "1"


@dataclass
class RunState:
    settings: TrainSettings
    space: str
    step: int = 0
    seconds: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)


_STATE = TypeAdapter(RunState)


def save_checkpoint(
    path: Path, state: RunState, network: torch.nn.Module, optimizers: list[torch.optim.Optimizer]
) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for n, optimizer in enumerate(optimizers):
        for weight, moments in optimizer.state_dict()["state"].items():
            tensors |= {f"{n}/{weight}/{name}": value for name, value in moments.items()}
    header = {"nbv_checkpoint": FORMAT_VERSION, "state": _STATE.dump_json(state).decode()}
    with atomic_path(path) as draft:
        save_file(
            {name: value.cpu().contiguous() for name, value in tensors.items()}, draft, header
        )


def _read(path: Path) -> tuple[RunState, dict[tuple[str, ...], torch.Tensor]]:
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            tensors = {tuple(name.split("/")): file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["nbv_checkpoint"] != FORMAT_VERSION:
            raise ValueError(f"its format {header['nbv_checkpoint']} needs a newer nbv")
        return _STATE.validate_json(header["state"]), tensors
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"cannot resume from {path}: {error}") from error


def settings_to_resume(path: Path, asked: TrainSettings) -> TrainSettings:
    """A run that nbv 0.1 began without naming a preset goes on with its default, `compact`."""
    state = _read(path)[0]
    if asked.preset is None and asked.shape().takes_any_view and state.space != ANY_SPACE:
        return replace(asked, preset="compact")
    return asked


def restore_checkpoint(
    path: Path, fresh: RunState, network: torch.nn.Module, optimizers: list[torch.optim.Optimizer]
) -> RunState:
    """Load a run into `network` and `optimizers`, if it is the run that `fresh` would start."""
    state, tensors = _read(path)
    if state.settings.preset is None and fresh.settings.preset == "compact":
        state.settings = replace(state.settings, preset="compact")
    if (state.settings, state.space) != (fresh.settings, fresh.space):
        raise InputError(f"{path.parent} holds a run with other settings; choose a new --out")
    network.load_state_dict(
        {key[1]: value for key, value in tensors.items() if key[0] == "network"}
    )
    for n, optimizer in enumerate(optimizers):
        saved = optimizer.state_dict()
        for key, value in tensors.items():
            if key[0] == str(n):
                saved["state"].setdefault(int(key[1]), {})[key[2]] = value
        optimizer.load_state_dict(saved)
    return state
