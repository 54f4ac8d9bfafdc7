"""An XYZ file: a row of text for each point."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np

from nbv_planner.common import tables
from nbv_planner.common.arrays import FloatArray
from nbv_planner.frames import MAX_PIXELS

_MOST_TITLES = 100
_ROWS_AT_ONCE = 100_000
_STARTS_A_ROW = np.isin(np.arange(256), list(b'0123456789+-." \t'))


def read_xyz(path: Path) -> FloatArray:
    """x, y and z are the first three columns, unless a title row names them."""
    titles, first = _head(path)
    if first is None:
        return np.empty((0, 3))
    if (count := _count_rows(path, len(titles))) > MAX_PIXELS:
        raise ValueError(f"it has {count:,} points; the limit is {MAX_PIXELS:,}")
    columns, separator = _columns(titles, first), tables.separator_of(first)
    # With commas between the cells, a stray comma in a number would shift the columns unnoticed.
    with suppress(ValueError):
        values = np.loadtxt(
            path,
            delimiter=separator,
            skiprows=len(titles),
            usecols=None if separator == "," else columns,
            encoding=tables.encoding_of(path),
            quotechar='"',
            ndmin=2,
        )
        return values[:, columns] if separator == "," else values
    return np.concatenate([np.empty((0, 3)), *_untidy_rows(path, len(titles), columns)])


def _head(path: Path) -> tuple[list[str], str | None]:
    """The lines before the first row of numbers, and that row."""
    titles: list[str] = []
    with path.open(encoding=tables.encoding_of(path), errors="replace") as file:
        for line in islice(file, _MOST_TITLES):
            cells = tables.cells_of(line)
            is_point = sum(map(tables.is_number, cells)) >= 3 or (
                len(cells) >= 3 and tables.is_row(cells)
            )
            if is_point and not line.lstrip().startswith(tables.COMMENT_MARKS):
                return titles, line
            titles.append(line)
    return titles, None


def _count_rows(path: Path, titles: int) -> int:
    """Without parsing them, so that a file past the limit is refused at once."""
    count, carried = 0, b"\n"
    with path.open("rb") as file:
        for _ in islice(file, titles):
            pass
        while block := file.read(1 << 24):
            text = np.frombuffer(carried + block, np.uint8)
            count += int(_STARTS_A_ROW[text[1:][text[:-1] == ord("\n")]].sum())
            carried = block[-1:]
    return count


def _columns(titles: list[str], first: str) -> list[int]:
    for title in reversed([title for title in titles if title.strip()]):
        names = [re.sub(r"^\w+[._]", "", name) for name in tables.column_names(title)]
        if {"x", "y", "z"} <= set(names) and len(names) == len(tables.cells_of(first)):
            return [names.index(axis) for axis in "xyz"]
    return [0, 1, 2]


def _untidy_rows(path: Path, titles: int, columns: list[int]) -> Iterator[FloatArray]:
    with path.open(encoding=tables.encoding_of(path), errors="replace") as file:
        lines = islice(enumerate(file, 1), titles, None)
        lines_with_cells = (
            (number, line, cells)
            for number, line in lines
            if line.strip() and not line.lstrip().startswith(tables.COMMENT_MARKS)
            if (cells := tables.cells_of(line.partition("#")[0]))
        )
        first = next(lines_with_cells)
        by_commas, rest = tables.separator_of(first[1]) == ",", chain([first], lines_with_cells)
        while batch := list(islice(rest, _ROWS_AT_ONCE)):
            for number, line, cells in batch:
                if len(cells) <= max(columns) or (by_commas and len(cells) != len(first[2])):
                    raise ValueError(
                        f"line {number} is not like the first row: {line.strip()[:60]!r}"
                    )
            rows = [[cells[column] for column in columns] for _, _, cells in batch]
            yield np.array(tables.to_numbers(rows, [number for number, _, _ in batch]))
