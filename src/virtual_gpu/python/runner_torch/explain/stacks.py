"""Reduces the stacks of the allocator's history to the user's own lines and the modules."""

from __future__ import annotations

import ast
import functools
import os
from dataclasses import dataclass
from typing import Any

from runner_torch.case import errors
from runner_torch.explain.modules import MODULE_FILE

# These are `Activity` in `domain/explanation.rs`.
LOADING = "loading"
FORWARD = "forward pass"
BACKWARD = "backward pass"
UPDATE = "optimizer step"

# As PyTorch gives it, with `filename`, `line` and `name`.
RawFrame = dict[str, Any]


@dataclass(frozen=True)
class Site:
    """Where an allocation was made."""

    stack: int
    activity: str
    is_in_module: bool


class Stacks:
    def __init__(self) -> None:
        # Each stack's number, by the name, file and line of its frames. The innermost comes first.
        self.numbers: dict[tuple[tuple[str, str | None, int | None], ...], int] = {}
        self.sites: dict[tuple[int, ...], Site] = {}

    def site(self, frames: list[RawFrame]) -> Site:
        # Within one snapshot, equal frames are one object.
        key = tuple(map(id, frames))
        if key not in self.sites:
            self.sites[key] = self.describe(frames)
        return self.sites[key]

    def describe(self, frames: list[RawFrame]) -> Site:
        kept: list[tuple[str, str | None, int | None]] = []
        for frame in frames:
            path = frame["filename"]
            if path == MODULE_FILE:
                kept.append((frame["name"], None, None))
            elif is_own(path):
                name = function_at(path, frame["line"]) or frame["name"]
                kept.append((name, os.path.abspath(path), frame["line"]))
        number = self.numbers.setdefault(tuple(kept), len(self.numbers))
        return Site(number, activity(frames), any(path is None for _, path, _ in kept))

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {"frames": [{"name": name, "file": path, "line": line} for name, path, line in stack]}
            for stack in self.numbers
        ]


@functools.cache
def is_own(path: str) -> bool:
    """Code that a compiler has generated is in the prediction's private folder."""
    return errors.is_own_file(path) and not path.startswith(os.environ["RUNNER_SCRATCH"])


def activity(frames: list[RawFrame]) -> str:
    # Autograd's own thread has no frame, unless it calls back into Python.
    if not frames or not frames[-1]["filename"].endswith(("runner_launch.py", "threading.py")):
        return BACKWARD
    for frame in frames:
        if frame["filename"].endswith("/torch/autograd/__init__.py"):
            return BACKWARD
        if frame["filename"].endswith("/torch/optim/optimizer.py"):
            return UPDATE
    return FORWARD


@functools.cache
def function_at(path: str, line: int) -> str | None:
    """As in `Attention.forward`. A frame itself has only the last part."""
    names = []
    for node in definitions(path):
        if node.lineno <= line <= (node.end_lineno or 0):
            names.append(node.name)
    return ".".join(names) or None


@functools.cache
def definitions(path: str) -> list[ast.ClassDef | ast.FunctionDef]:
    """The outer ones come first. Code that was made at run time has no file, and so has none."""
    try:
        with open(path, "rb") as file:
            tree = ast.parse(file.read())
    except (OSError, SyntaxError):
        return []
    return [node for node in ast.walk(tree) if isinstance(node, (ast.ClassDef, ast.FunctionDef))]
