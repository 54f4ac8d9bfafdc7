"""Rows of numbers in a text file, as programs and spreadsheets of any country save them."""

import csv
import json
import re
import unicodedata
from pathlib import Path

import numpy as np

from nbv_planner.common.arrays import FloatArray

COMMENT_MARKS = ("#", "//", "%")
_GROUPED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_NUMBER = re.compile(r"[-+]?((\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_NARROW_SPACES = str.maketrans("\u202f", "'")  # between thousands
_TIDY = str.maketrans({"−": "-", " ": "", "'": ""})


def encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        return json.detect_encoding(file.read(4))


def read_text(path: Path) -> str:
    return path.read_text(encoding_of(path), errors="replace")


def separator_of(line: str) -> str | None:
    """None for white space. Commas separate only where nothing else does."""
    bare = re.sub('"[^"]*"', "_", line).strip()
    if ";" in bare.rstrip(";"):
        return ";"
    spaces_separate = len(bare.split()) >= (3 if bare.count(",") > 1 else 2)
    return None if spaces_separate and not re.search(r",\s|\s,", bare) else ","


def cells_of(line: str) -> list[str]:
    line = unicodedata.normalize("NFKC", line.translate(_NARROW_SPACES))
    separator = separator_of(line)
    if separator is None:
        return [cell.strip('";') for cell in re.findall(r'"[^"]*"|\S+', line)]
    cells = [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.translate(_TIDY)) is not None


def is_row(cells: list[str]) -> bool:
    """Mostly numbers. A row with one bad cell must be refused, not passed over as a title."""
    return 2 * sum(map(is_number, cells)) > sum(map(bool, cells))


def column_names(title: str) -> list[str]:
    """In lower case, without a comment's mark or units in brackets."""
    return cells_of(re.sub(r"^\s*(#|//|%)\s*|\s*(\(.*?\)|\[.*?\])", "", title.lower()))


def to_numbers(rows: list[list[str]], line_numbers: list[int]) -> list[FloatArray]:
    """Whether a comma marks decimals or thousands is settled by all the cells together."""
    rows = [[cell.translate(_TIDY) for cell in row] for row in rows]
    cells = [cell for row in rows for cell in row]
    with_comma = [cell for cell in cells if "," in cell]
    decimal_comma = not all(map(_GROUPED_THOUSANDS.fullmatch, with_comma))
    undecided = with_comma and not decimal_comma and not any("." in cell for cell in cells)
    numbers = []
    for row, line in zip(rows, line_numbers, strict=True):
        if undecided and with_comma[0] in row:
            raise ValueError(
                f"line {line}: the comma in {with_comma[0]!r} may mark decimals or thousands; "
                "save the file with decimal points"
            )
        try:
            numbers.append(np.array([_value(cell, decimal_comma) for cell in row]))
        except ValueError:
            raise ValueError(f"line {line} is not all numbers: {' '.join(row)[:60]!r}") from None
    return numbers


def _value(cell: str, decimal_comma: bool) -> float:
    if not decimal_comma:
        return float(cell.replace(",", ""))
    if "," not in cell and not _GROUPED_THOUSANDS.fullmatch(cell.replace(".", ",")):
        return float(cell)
    return float(cell.replace(".", "").replace(",", "."))


class Table:
    """A small file's rows of numbers, apart from its titles, comments and columns of text."""

    def __init__(self, path: Path) -> None:
        rows: list[list[str]] = []
        title: list[str] = []
        self.line_numbers: list[int] = []
        for number, line in enumerate(read_text(path).splitlines(), 1):
            cells = cells_of(re.sub(r"[][()]|^\s*array|\s#.*", " ", line))
            if is_row(cells) and not line.lstrip().startswith(COMMENT_MARKS):
                rows.append(cells)
                self.line_numbers.append(number)
            elif cells and not rows:
                title = column_names(line)
        columns = [list(cells) for cells in zip(*rows, strict=False)]
        texts = [i for i, cells in enumerate(columns) if not any(map(is_number, cells))]
        distinct = [columns[i] for i in texts if len(set(columns[i])) == len(rows)]
        files = [cells for cells in distinct if re.search(r"\.[a-zA-Z]{3,4}$", cells[0])]
        self.names = next(iter(files + distinct), None)  # of the rows, where a column has them
        kept = [[cell for i, cell in enumerate(row) if i not in texts] for row in rows]
        self.rows = to_numbers(kept, self.line_numbers)
        is_header = bool(rows) and len(title) == len(rows[0])
        self.columns = [name for i, name in enumerate(title) if is_header and i not in texts]
