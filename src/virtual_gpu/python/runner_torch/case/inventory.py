"""Finds how many of the card's bytes are weights, gradients and optimizer state. It keeps no tensor alive."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, TypedDict

import torch
from torch import nn
from torch.nn.modules.module import register_module_module_registration_hook as on_new_submodule
from torch.nn.modules.module import register_module_parameter_registration_hook as on_new_parameter
from torch.optim import Optimizer

from runner_torch.case.allocator import Allocator


class Parts(TypedDict):
    parameters: int
    weights: int
    # These two are absent until an optimizer has stepped.
    gradients: int | None
    optimizer_state: int | None


class Inventory:
    """In training it is taken at each step. Otherwise it is taken as each model is dropped, and at the end."""

    def __init__(self, allocator: Allocator) -> None:
        self.allocator = allocator
        # Each live module's own table of parameters, by the module's id.
        self.tables: dict[int, dict[str, torch.Tensor | None]] = {}
        self.found: Parts = {"parameters": 0, "weights": 0, "gradients": None, "optimizer_state": None}
        self.allocations_when_taken = 0
        on_new_parameter(self.watch)
        on_new_submodule(self.watch)
        self.watch_copied_modules()

    def watch(self, module: nn.Module, *_: Any) -> None:
        if torch.compiler.is_compiling() or id(module) in self.tables:
            return
        self.tables[id(module)] = module._parameters
        weakref.finalize(module, self.forget, id(module)).atexit = False

    def watch_copied_modules(self) -> None:
        """A module that is copied or unpickled registers nothing."""
        set_state = nn.Module.__setstate__

        def set_state_and_watch(module: nn.Module, state: dict[str, Any]) -> None:
            set_state(module, state)
            self.watch(module)

        nn.Module.__setstate__ = set_state_and_watch

    def forget(self, module_id: int) -> None:
        """A module is finalized before its parts are, so the whole model is still there."""
        self.take_if_larger()
        del self.tables[module_id]

    def parameters(self, optimizers: Iterable[Optimizer] = ()) -> list[torch.Tensor]:
        found = [parameter for table in list(self.tables.values()) for parameter in list(table.values())]
        for optimizer in optimizers:
            found += [parameter for group in optimizer.param_groups for parameter in group["params"]]
        return list({id(parameter): parameter for parameter in found if is_on_card(parameter)}.values())

    def take_if_larger(self) -> None:
        allocations = self.allocator.allocation_count()
        if self.found["gradients"] is not None or allocations == self.allocations_when_taken:
            return
        self.allocations_when_taken = allocations
        parameters = self.parameters()
        if weight_bytes(parameters) > self.found["weights"]:
            self.record_weights(parameters)

    def take_before_step(self, optimizers: list[Optimizer]) -> None:
        gradients = [parameter.grad for parameter in self.parameters(optimizers) if parameter.is_leaf]
        self.found["gradients"] = max(self.found["gradients"] or 0, storage_bytes(gradients))

    def take_after_step(self, optimizers: list[Optimizer]) -> None:
        self.record_weights(self.parameters(optimizers))
        self.found["optimizer_state"] = storage_bytes([list(optimizer.state.values()) for optimizer in optimizers])

    def record_weights(self, parameters: list[torch.Tensor]) -> None:
        self.found["weights"] = weight_bytes(parameters)
        self.found["parameters"] = sum(map(parameter_count, parameters))

    def parts(self) -> Parts | None:
        """Absent if no module or optimizer had a parameter on the card."""
        self.take_if_larger()
        return self.found if self.found["weights"] > 0 else None


def is_on_card(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.is_cuda


def parameter_count(parameter: torch.Tensor) -> int:
    # bitsandbytes packs two values into a byte, and keeps the true shape beside them.
    packing = vars(parameter).get("quant_state")
    return math.prod(packing.shape) if packing is not None else parameter.numel()


def weight_bytes(parameters: list[torch.Tensor]) -> int:
    return storage_bytes(with_scales(parameters))


def with_scales(parameters: list[torch.Tensor]) -> list[Any]:
    """Adds the scales that bitsandbytes keeps beside a quantized weight."""
    scales = []
    for parameter in parameters:
        scales.append(vars(parameter).get("SCB"))
        packing = vars(parameter).get("quant_state")
        while packing is not None:
            scales.append(packing.absmax)
            packing = packing.state2
    return [parameters, scales]


def storage_bytes(values: object) -> int:
    """The bytes on the card behind all tensors in nested lists and dicts. A shared storage counts once."""
    with torch._C.DisableTorchFunction():
        sizes = {storage._cdata: storage.nbytes() for storage in storages(values)}
    return sum(sizes.values())


def storages(value: Any) -> Iterator[torch.UntypedStorage]:
    if isinstance(value, dict):
        yield from storages(list(value.values()))
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from storages(item)
    elif is_on_card(value):
        if hasattr(value, "__tensor_flatten__"):
            # A wrapper, such as the DTensor of a sharded weight, has no storage of its own.
            names, _ = value.__tensor_flatten__()
            yield from storages([getattr(value, name) for name in names])
        elif value.is_sparse:
            yield from storages([value._indices(), value._values()])
        elif value.layout is torch.strided:
            yield value.untyped_storage()
