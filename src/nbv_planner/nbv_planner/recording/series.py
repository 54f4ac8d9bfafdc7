"""Which files of a folder are one series, and which of two series belong to the same frame."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

_DEEPEST_FOLDER = 2
LONGEST_LAG_S = 0.02  # between the stamps of one frame's files, as in TUM's own tools


def files_in(folder: Path) -> list[Path]:
    """In it and just below, without hidden files and what macOS adds to an archive."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        deep = len(Path(parent).relative_to(folder).parts) >= _DEEPEST_FOLDER
        folders[:] = [name for name in folders if not (deep or name.startswith((".", "__")))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found, key=natural_order)


def natural_order(path: Path) -> list[str | float]:
    """Sorts 2 before 10, and 1.25 before 1.5."""
    parts = re.split(r"(\d+(?:\.\d+)?)", str(path))
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def words(path: Path, folder: Path) -> set[str]:
    name = str(path.relative_to(folder).with_suffix(""))
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def pattern(path: Path, folder: Path) -> str:
    return re.sub(r"\d+(\.\d+)?", "*", str(path.relative_to(folder)))


def grouped(files: list[Path], folder: Path) -> list[list[Path]]:
    """Files whose names differ only in their numbers."""
    groups = defaultdict(list)
    for file in files:
        groups[pattern(file, folder)].append(file)
    return list(groups.values())


def joined(groups: list[list[Path]]) -> list[list[Path]]:
    """The real series; failing those, single files such as front.png and back.png as one."""
    singles: dict[str, list[Path]] = defaultdict(list)
    for group in groups:
        singles[group[0].suffix] += group
    return [group for group in groups if len(group) > 1] or list(singles.values())


def labels(paths: Sequence[Path]) -> list[str]:
    """The part of each name that differs within the series, without padding zeros."""
    names = [re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+", str(path.with_suffix(""))) for path in paths]
    start = _shared_start(names)
    end = _shared_start([name[start:][::-1] for name in names])
    return [label(" ".join(name[start : len(name) - end])) for name in names]


def _shared_start(names: list[list[str]]) -> int:
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*names, strict=False))))


def label(text: str) -> str:
    return re.sub(r"(?<![\d.])0+(?=\d)", "", text.lower())


def partners(wanted: list[str], offered: list[str]) -> list[int | None]:
    """For each wanted label, the index of the same frame among those offered."""
    index = {name: i for i, name in enumerate(offered)}
    same = [index.get(name) for name in wanted]
    if None not in same:
        return same
    try:
        ours, theirs = np.array(wanted, float), np.array(offered, float)
    except ValueError:
        numbered_apart = not any(i is not None for i in same)
    else:
        if (ours % 1).any() and np.abs(ours[0] - theirs).min() < 1:
            return nearest_in_time(ours, theirs, LONGEST_LAG_S)
        shifted = len(ours) == len(theirs) and np.ptp(ours - theirs) == 0
        numbered_apart = shifted or not any(i is not None for i in same)
    return list(range(len(wanted))) if numbered_apart and len(wanted) == len(offered) else same


def nearest_in_time(wanted: np.ndarray, offered: np.ndarray, lag_s: float) -> list[int | None]:
    if not len(offered):
        return [None] * len(wanted)
    nearest = KDTree(offered[:, None]).query(wanted[:, None])[1].tolist()
    return [
        i if abs(offered[i] - t) <= lag_s else None for i, t in zip(nearest, wanted, strict=True)
    ]


def best_partners(depths: list[Path], groups: list[list[Path]]) -> list[Path | None]:
    """Each depth image's file in the series that serves the most of them."""
    best: list[Path | None] = [None] * len(depths)
    for group in groups:
        found = [None if i is None else group[i] for i in partners(labels(depths), labels(group))]
        if found.count(None) < best.count(None):
            best = found
    return best
