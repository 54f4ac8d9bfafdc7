"""Running `nbv` in the test's own process."""

import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from typing import NamedTuple
from unittest.mock import patch

import pytest

from nbv_tools.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


def nbv(*arguments, status=0):
    out, err = StringIO(), StringIO()
    with (
        patch.object(sys, "argv", ["nbv", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    assert ending.value.code == status, err.getvalue()
    assert status != 1 or err.getvalue().count("\n") == 1
    return Result(ending.value.code, out.getvalue(), err.getvalue())
