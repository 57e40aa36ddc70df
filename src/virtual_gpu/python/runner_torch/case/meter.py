"""Gathers a case's figures. It is imported once the script has imported PyTorch."""

from __future__ import annotations

import collections
import time
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypedDict

import torch

from runner_torch.case import errors
from runner_torch.case.allocator import Allocator, Peaks, synchronize
from runner_torch.case.inventory import Inventory, Parts
from runner_torch.case.steps import StepCounter

if TYPE_CHECKING:
    from runner_torch.explain.recorder import Recorder

# A script that catches this many errors in a row, as one that skips each batch that fails, is not going to recover.
MAX_OUT_OF_MEMORY_ERRORS = 20


class Shortage(TypedDict):
    """PyTorch has raised `OutOfMemoryError`."""

    line: str | None
    # Whether the script caught the error, and went on with its work.
    has_recovered: bool


class Figures(TypedDict):
    # Absent if the script never used a card.
    memory: Peaks | None
    parts: Parts | None
    shortage: Shortage | None
    # When each optimizer's steps ended, in seconds since the script began.
    step_ends: list[list[float]]
    # The bytes that were allocated after each of the last steps.
    held_after_steps: list[int]
    seconds: float


class Meter:
    def __init__(self, steps: int, allocator_limit: int | None, start: float, stop: Callable[[], None]) -> None:
        self.start = start
        self.stop = stop
        self.allocator = Allocator(allocator_limit)
        self.inventory = Inventory(self.allocator)
        self.steps = StepCounter(steps, start, self.before_step, self.after_step)
        self.shortage: Shortage | None = None
        self.held_after_steps: collections.deque[int] = collections.deque(maxlen=3)
        self.errors_in_a_row = 0
        self.allocations_at_error = 0
        self.recorder: Recorder | None = None
        self.watch_out_of_memory_errors()

    def record_owners(self) -> None:
        from runner_torch.explain.recorder import Recorder

        self.recorder = Recorder(self.allocator, self.inventory)

    def recording(self, peak_allocated: int) -> dict[str, Any] | None:
        if self.recorder is None:
            return None
        return self.recorder.finish(peak_allocated, self.steps.optimizers())

    def may_recording_have_changed_peak(self) -> bool:
        return self.recorder is not None and self.recorder.garbage.finish()

    def before_step(self) -> None:
        self.inventory.take_before_step(self.steps.optimizers())
        if self.recorder is not None:
            self.recorder.mark_weights(self.steps.optimizers())

    def after_step(self) -> None:
        self.inventory.take_after_step(self.steps.optimizers())
        if self.recorder is not None:
            self.recorder.mark_weights(self.steps.optimizers())
        self.held_after_steps.append(self.allocator.allocated())
        self.errors_in_a_row = 0
        if self.shortage is not None:
            self.shortage["has_recovered"] = True
        if self.steps.is_done():
            self.stop()

    def watch_out_of_memory_errors(self) -> None:
        """The allocator's own count would include the failures that PyTorch gets over, as for a workspace."""
        initialize = torch.cuda.OutOfMemoryError.__init__

        def initialize_and_record(error: BaseException, *arguments: Any) -> None:
            initialize(error, *arguments)
            self.shortage = {"line": errors.last_own_line(traceback.extract_stack()), "has_recovered": False}
            self.allocations_at_error = self.allocator.allocation_count()
            self.errors_in_a_row += 1
            if self.errors_in_a_row == MAX_OUT_OF_MEMORY_ERRORS:
                self.stop()

        torch.cuda.OutOfMemoryError.__init__ = initialize_and_record

    def on_uncaught(self, error: BaseException) -> None:
        """Python makes an exception only once something catches it, so then only its traceback has the line."""
        if isinstance(error, torch.cuda.OutOfMemoryError):
            self.shortage = {"line": errors.describe(error)["line"], "has_recovered": False}

    def figures(self) -> Figures:
        synchronize()
        seconds = time.perf_counter() - self.start
        step_ends = self.steps.step_ends()
        if self.shortage is not None and not step_ends:
            self.shortage["has_recovered"] = self.allocator.allocation_count() > self.allocations_at_error
        return {
            "memory": self.allocator.peaks(),
            "parts": self.inventory.parts(),
            "shortage": self.shortage,
            "step_ends": step_ends,
            "held_after_steps": list(self.held_after_steps),
            "seconds": seconds,
        }
