"""Describes an exception that the script has raised, by the line of the user's own code that led to it."""

from __future__ import annotations

import os
import sys
import traceback
from typing import TypedDict

import runner_torch
from runner_torch import distributed
from runner_torch.case import probe

OUR_FOLDER = os.path.dirname(os.path.dirname(runner_torch.__file__))


class Error(TypedDict):
    kind: str
    message: str
    line: str | None
    # What to do, if we know better than to point at the traceback.
    advice: str | None


def describe(error: BaseException) -> Error:
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "kind": type(error).__name__,
        "message": str(error),
        "line": last_own_line(frames),
        "advice": distributed.advice(error) or advice(error),
    }


def advice(error: BaseException) -> str | None:
    """For the errors that are not the script's fault."""
    message = str(error)
    if os.environ.get("RUNNER_PREDICT") != "1":
        lacks_library = "libcu" in message and ("not found" in message or "cannot open" in message)
        return "this PyTorch lacks NVIDIA's packages, so it can only be predicted" if lacks_library else None
    if "invalid device ordinal" in message:
        return "a prediction has one card, so have the script use `cuda` or `cuda:0`"
    warnings = sys.modules.get("runner_torch.values.warnings")
    if isinstance(error, (ArithmeticError, AssertionError)) and warnings is not None and warnings.has_made_up_floats():
        return "the floats that it read from the GPU are made up; if they are the cause, test RUNNER_PREDICT there"
    return None


def last_own_line(frames: traceback.StackSummary) -> str | None:
    """As in `train.py:12`. Absent if only installed code was running."""
    for frame in reversed(frames):
        if is_own_file(frame.filename):
            return f"{os.path.relpath(frame.filename)}:{frame.lineno}"
    return None


def is_own_file(path: str) -> bool:
    return not is_launcher(path) and not probe.is_installed(path) and not path.startswith("<")


def is_launcher(path: str) -> bool:
    return path.startswith(OUR_FOLDER) or path.endswith(("runpy.py", "<frozen runpy>"))


def print_traceback(error: BaseException) -> None:
    """Prints it as Python would have, without the frames that started the script."""
    frames = error.__traceback__
    while frames is not None and is_launcher(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    sys.excepthook(type(error), error.with_traceback(frames), frames)
