"""Weights files: safetensors, with the network's shape and calibration in their header."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from nbv_planner.common.files import atomic_path
from nbv_planner.errors import InputError
from nbv_planner.networks.any_view_pc_nbv import AnyViewPcNbv
from nbv_planner.networks.base import Network
from nbv_planner.networks.db_nbv import DbNbv
from nbv_planner.networks.nbv_net import NbvNet
from nbv_planner.networks.pc_nbv import PcNbv
from nbv_planner.networks.presets import Shape
from nbv_planner.networks.visibility_net import VisibilityNet
from nbv_planner.planning.options import Calibration

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "shipped"
FAMILIES: dict[str, type[Network]] = {
    "pc-nbv": PcNbv,
    "any-view-pc-nbv": AnyViewPcNbv,
    "db-nbv": DbNbv,
    "nbv-net": NbvNet,
    "nbv-net-regression": NbvNet,
    "visibility-net": VisibilityNet,
}


@dataclass(frozen=True)
class Card:
    """What a weights file says of itself."""

    method: str
    space: str
    shape: Shape
    calibration: Calibration = field(default_factory=Calibration)
    training: dict[str, Any] = field(default_factory=dict)

    def build(self) -> Network:
        """An untrained network of this shape."""
        return FAMILIES[self.shape.family](self.shape, self.space)


_CARD = TypeAdapter(Card)


def shipped_path(method: str, space: str) -> Path:
    return SHIPPED / f"{method}-{space}.safetensors"


def save_weights(path: Path, network: Network, card: Card) -> None:
    """Write a network. Compact ones are kept at half precision."""
    tensors = {name: value.detach().cpu() for name, value in network.state_dict().items()}
    if not card.shape.paper:
        tensors = {name: value.half() for name, value in tensors.items()}
    header = {"nbv_weights": str(FORMAT_VERSION), "card": _CARD.dump_json(card).decode()}
    header["crc32"] = _checksum(tensors)
    with atomic_path(path) as draft:
        save_file(tensors, draft, header)
        draft.chmod(0o644)


def load_weights(path: Path) -> tuple[Network, Card]:
    """Read a weights file, or say why it cannot be used."""
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise InputError(f"cannot read the weights {path}: {error}") from error
    if "nbv_weights" not in header:
        raise InputError(f"{path} is not an nbv weights file; make one with `nbv train`")
    if header["nbv_weights"] != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has weights format {header['nbv_weights']}, and this nbv reads "
            f"{FORMAT_VERSION}: upgrade nbv"
        )
    try:
        card = _CARD.validate_json(header["card"])
        network = card.build()
        network.load_state_dict(tensors)
    except (KeyError, ValidationError, RuntimeError) as error:
        raise InputError(f"{path} is damaged: its tensors do not match its header") from error
    if not all(value.isfinite().all() for value in tensors.values()):
        raise InputError(f"{path} is damaged: it holds NaN or infinity")
    if header.get("crc32") != _checksum(tensors):
        raise InputError(f"{path} is damaged: its checksum does not match")
    return network.eval(), card


def _checksum(tensors: dict[str, Tensor]) -> str:
    return f"{zlib.crc32(b''.join(tensors[name].numpy().tobytes() for name in sorted(tensors))):x}"
