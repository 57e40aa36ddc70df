"""Replays the allocator's history, to find what was live at its peak."""

from __future__ import annotations

import collections
import math
from dataclasses import dataclass, field
from typing import Any

from runner_torch.explain.stacks import FORWARD, LOADING, UPDATE, Stacks

MAX_CURVE_POINTS = 256


@dataclass(frozen=True)
class Label:
    # One of `Category` in `domain/explanation.rs`.
    category: str
    name: str | None = None


@dataclass
class Marks:
    """What became known of the live blocks at one moment."""

    by_address: dict[int, Label] = field(default_factory=dict)
    # Each is for the newest block of that size.
    by_size: dict[int, Label] = field(default_factory=dict)


@dataclass
class Block:
    size: int
    stack: int
    activity: str
    # The bytes that were live once it was allocated.
    live_bytes: int
    label: Label | None = None
    # How many allocations there had been when it was freed.
    freed_after: float = math.inf


class Replay:
    def __init__(self, events: list[dict[str, Any]], marks: dict[int, Marks]) -> None:
        """`marks` are filed under the number of allocations that there had been."""
        self.stacks = Stacks()
        self.blocks: list[Block] = []
        self.live: dict[int, Block] = {}
        live_bytes = 0
        first_in_module = None
        for event in events:
            if event["action"] == "alloc":
                site = self.stacks.site(event["frames"])
                if site.is_in_module and first_in_module is None:
                    first_in_module = len(self.blocks)
                live_bytes += event["size"]
                self.live[event["addr"]] = Block(event["size"], site.stack, site.activity, live_bytes)
                self.blocks.append(self.live[event["addr"]])
                if len(self.blocks) in marks:
                    self.apply(marks[len(self.blocks)])
            elif event["action"] == "free_requested" and event["addr"] in self.live:
                block = self.live.pop(event["addr"])
                block.freed_after = len(self.blocks)
                live_bytes -= block.size
        for block in self.blocks[: first_in_module or 0]:
            if block.activity == FORWARD:
                block.activity = LOADING

    def apply(self, marks: Marks) -> None:
        for address, label in marks.by_address.items():
            if address in self.live:
                self.live[address].label = label
        for size, label in marks.by_size.items():
            newest = next((block for block in reversed(self.live.values()) if block.size == size), None)
            if newest is not None:
                newest.label = label

    def recording(self, peak_allocated: int) -> dict[str, Any]:
        """`Recording` of `domain/recording.rs`. The history has the sizes that were asked for, before rounding."""
        peak = max(range(len(self.blocks)), key=lambda index: self.blocks[index].live_bytes)
        held: collections.Counter[tuple[Label, int | None]] = collections.Counter()
        for block in self.blocks[: peak + 1]:
            if block.freed_after > peak:
                held[block.label or Label(block.activity), block.stack] += block.size
        held[Label("rounding"), None] = max(peak_allocated - self.blocks[peak].live_bytes, 0)
        holdings = [
            {"category": label.category, "name": label.name, "stack": stack, "bytes": size}
            for (label, stack), size in held.items()
        ]
        return {"holdings": holdings, "stacks": self.stacks.as_json(), "curve": curve(self.step_around(peak))}

    def step_around(self, position: int) -> list[Block]:
        start = position
        while start > 0 and not self.begins_step(start):
            start -= 1
        end = position + 1
        while end < len(self.blocks) and not self.begins_step(end):
            end += 1
        return self.blocks[start:end]

    def begins_step(self, position: int) -> bool:
        previous = self.blocks[position - 1].activity
        return previous in (LOADING, UPDATE) and self.blocks[position].activity != previous


def curve(blocks: list[Block]) -> list[dict[str, Any]]:
    stride = math.ceil(len(blocks) / MAX_CURVE_POINTS)
    points = []
    for start in range(0, len(blocks), stride):
        highest = max(blocks[start : start + stride], key=lambda block: block.live_bytes)
        points.append({"activity": highest.activity, "bytes": highest.live_bytes})
    return points
