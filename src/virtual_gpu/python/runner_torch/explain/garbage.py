"""Notices tensors that only Python's garbage collector frees.

Recording makes objects of its own, and so shifts the moments at which the collector runs. The peak of a script that
has such tensors may then differ from that of a plain prediction.
"""

from __future__ import annotations

import gc

from runner_torch.case.allocator import Allocator


class GarbageWatch:
    def __init__(self, allocator: Allocator) -> None:
        self.allocator = allocator
        self.bytes_before = 0
        self.has_freed_tensors = False
        gc.callbacks.append(self.on_collection)

    def on_collection(self, phase: str, _: dict[str, int]) -> None:
        if self.has_freed_tensors:
            return
        if phase == "start":
            self.bytes_before = self.allocator.allocated()
        else:
            self.has_freed_tensors = self.allocator.allocated() < self.bytes_before

    def finish(self) -> bool:
        """Whether there were any, counting those that are still waiting for it."""
        gc.collect()
        return self.has_freed_tensors
