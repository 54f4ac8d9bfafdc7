"""Rows of numbers in a text file, as programs and spreadsheets of any country save them."""

import csv
import json
import re
from pathlib import Path

import numpy as np

from nbv_planner.common.arrays import FloatArray

COMMENT_MARKS = ("#", "//", "%")
_GROUPED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_NUMBER = re.compile(r"[-+]?((\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_TIDY = str.maketrans({"−": "-", "\xa0": "", "\u202f": "", " ": "", "'": ""})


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
    return "," if re.search(r",\s|\s,", bare) or len(bare.split()) == 1 else None


def cells_of(line: str) -> list[str]:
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
    """A small file's numbers. Titles and comments are set apart, and so is a name before a row."""

    def __init__(self, path: Path) -> None:
        self.titles: list[str] = []
        self.names: list[str | None] = []
        self.line_numbers: list[int] = []
        rows: list[list[str]] = []
        for number, line in enumerate(read_text(path).splitlines(), 1):
            bare = re.sub(r"[][()]|^\s*array|\s#.*", " ", line)
            cells = cells_of(bare) if bare.strip() else []
            while cells and not cells[0]:
                cells.pop(0)
            numeric = [is_number(cell) for cell in cells]
            is_row = numeric[:1] == [True] or (len(cells) > 3 and all(numeric[1:]))
            if line.lstrip().startswith(COMMENT_MARKS) or not is_row:
                self.titles += [line] if not rows and cells else []
                continue
            self.names.append(None if numeric[0] else cells.pop(0))
            if len(cells) > 4 and re.fullmatch(r".*\.[a-zA-Z]{3,4}", cells[-1]):
                self.names[-1] = cells.pop()
            rows.append(cells)
            self.line_numbers.append(number)
        self.rows = to_numbers(rows, self.line_numbers)

    @property
    def columns(self) -> list[str]:
        """The words of the last title, in lower case."""
        title = re.sub(r"\(.*?\)|\[.*?\]", "", self.titles[-1] if self.titles else "")
        return re.findall(r"\w[\w.]*", title.lower())
