"""Has PyTorch keep its allocator's history, and notes which blocks are weights, gradients and so on."""

from __future__ import annotations

import collections
import contextlib
from typing import Any

import torch
from torch.optim import Optimizer

from runner_torch import notes, workspace
from runner_torch.case.allocator import Allocator
from runner_torch.case.inventory import Inventory, is_on_card, storages, with_scales
from runner_torch.explain.garbage import GarbageWatch
from runner_torch.explain.modules import ModuleNames
from runner_torch.explain.replay import Label, Marks, Replay
from runner_torch.patching import Function, wrap_attribute

# Reading the history takes about 2 KiB of the host's memory for each.
MAX_ALLOCATIONS = 500_000
# An allocation, and the two halves of its release.
EVENTS_PER_ALLOCATION = 3


class Recorder:
    def __init__(self, allocator: Allocator, inventory: Inventory) -> None:
        self.allocator = allocator
        self.inventory = inventory
        self.marks: dict[int, Marks] = collections.defaultdict(Marks)
        self.modules = ModuleNames(on_new_model=lambda: self.mark_weights([]))
        workspace.listeners.append(self.mark_workspace)
        self.garbage = GarbageWatch(allocator)
        self.has_script_taken_history = False
        record_history = torch.cuda.memory._record_memory_history
        torch.cuda._lazy_call(lambda: start_history(record_history))
        wrap_attribute(torch.cuda.memory, "_record_memory_history", self.yield_history)

    def yield_history(self, original: Function, *args: Any, **kwargs: Any) -> Any:
        self.has_script_taken_history = True
        return original(*args, **kwargs)

    def mark(self, label: Label, tensors: Any, marks: Marks) -> None:
        with torch._C.DisableTorchFunction():
            for storage in storages(tensors):
                marks.by_address[storage.data_ptr()] = label

    def marks_for_now(self) -> Marks:
        count = self.allocator.allocation_count()
        return self.marks[count] if count <= MAX_ALLOCATIONS else Marks()

    def weights(self, optimizers: list[Optimizer]) -> list[tuple[str | None, torch.Tensor]]:
        unnamed = [(None, weight) for weight in self.inventory.parameters(optimizers)]
        return [*unnamed, *((name, weight) for name, weight in self.modules.named_weights() if is_on_card(weight))]

    def mark_weights(self, optimizers: list[Optimizer]) -> None:
        """With their gradients and their optimizers' state, as far as those exist."""
        marks = self.marks_for_now()
        for name, weight in self.weights(optimizers):
            self.mark(Label("weights", name), with_scales([weight]), marks)
            if weight.is_leaf:
                self.mark(Label("gradients", name), weight.grad, marks)
        self.mark(Label("optimizer state"), [list(optimizer.state.values()) for optimizer in optimizers], marks)

    def mark_workspace(self, user: str, size: int) -> None:
        self.marks_for_now().by_size[size] = Label("workspaces", user)

    def finish(self, peak_allocated: int, optimizers: list[Optimizer]) -> dict[str, Any] | None:
        """Must come after every figure has been read, since it frees cuBLAS's workspaces."""
        count = self.allocator.allocation_count()
        if count > MAX_ALLOCATIONS:
            notes.remark(f"its peak is not explained, as it makes over {MAX_ALLOCATIONS:,} allocations; lower `steps`")
            return None
        if torch.cuda.get_allocator_backend() != "native":
            notes.remark("its peak is not explained, as only PyTorch's native allocator keeps a history")
            return None
        if self.has_script_taken_history:
            notes.remark("its peak is not explained, as the script records the allocator's history itself")
            return None
        self.mark_weights(optimizers)
        self.mark_cublas_workspaces()
        events = torch.cuda.memory._snapshot()["device_traces"][0]
        replay = Replay(events, self.marks)
        if len(replay.blocks) != count:
            notes.remark("its peak is not explained, as the script resets the allocator's counters")
            return None
        return replay.recording(peak_allocated)

    def mark_cublas_workspaces(self) -> None:
        """Nothing gives their addresses, so they are found by freeing them."""
        before = live_addresses()
        torch._C._cuda_clearCublasWorkspaces()
        for address in before - live_addresses():
            self.marks_for_now().by_address[address] = Label("workspaces", "cuBLAS")


def start_history(record_history: Function) -> None:
    # The other allocator refuses, which `finish` reports.
    with contextlib.suppress(RuntimeError):
        # The one more makes room for the events of the segments.
        max_entries = (EVENTS_PER_ALLOCATION + 1) * MAX_ALLOCATIONS
        record_history(context="alloc", stacks="python", max_entries=max_entries)


def live_addresses() -> set[int]:
    blocks = [block for segment in torch.cuda.memory_snapshot() for block in segment["blocks"]]
    return {block["address"] for block in blocks if block["state"] == "active_allocated"}
