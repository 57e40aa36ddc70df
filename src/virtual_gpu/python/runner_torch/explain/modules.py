"""Puts the name of each running module on Python's stack, where the allocator's history finds it.

A module is called through a function that has its name. Unlike a forward hook, that is invisible to the module.
"""

from __future__ import annotations

import sys
import types
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn.modules.module import register_module_module_registration_hook as on_new_submodule

from runner_torch.case import probe
from runner_torch.patching import Function, wrap_attribute

# The file that those functions claim to be from.
MODULE_FILE = "<module call>"


def _call(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


class ModuleNames:
    def __init__(self, on_new_model: Callable[[], None]) -> None:
        self.on_new_model = on_new_model
        # By the module's id.
        self.callers: dict[int, Function] = {}
        # The modules that were called, and are no known module's part.
        self.models: list[weakref.ref[nn.Module]] = []
        # By the part's id.
        self.parents: dict[int, weakref.ref[nn.Module]] = {}
        on_new_submodule(self.note_parent)
        self.original_call = nn.Module._call_impl
        self.watch_calls()
        wrap_attribute(torch, "compile", self.compile)

    def note_parent(self, parent: nn.Module, _name: str, part: nn.Module | None) -> None:
        if not torch.compiler.is_compiling():
            self.parents[id(part)] = weakref.ref(parent)

    def outermost(self, module: nn.Module) -> nn.Module:
        """A script may call only the parts of a model, as those of a `ModuleList`."""
        seen = set()
        while id(module) in self.parents and id(module) not in seen:
            seen.add(id(module))
            parent = self.parents[id(module)]()
            if parent is None:
                break
            module = parent
        return module

    def watch_calls(self) -> None:
        def call_by_name(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling():
                return self.original_call(module, *args, **kwargs)
            if id(module) not in self.callers:
                self.add_model(self.outermost(module))
            if id(module) not in self.callers:
                # It was taken out of its parent.
                self.add_model(module)
            return self.callers[id(module)](self.original_call, (module, *args), kwargs)

        nn.Module._call_impl = call_by_name

    def compile(self, original: Function, model: Any = None, **options: Any) -> Any:
        """The compiler has to see the program as it is. A library's plain function calls no module."""
        module = getattr(model, "__self__", model)
        # Two frames up is whoever has called `torch.compile`.
        is_users_call = not probe.is_installed(sys._getframe(2).f_code.co_filename)
        if isinstance(module, nn.Module):
            self.add_model(module)
        if isinstance(module, nn.Module) or is_users_call:
            nn.Module._call_impl = self.original_call
        return original(model, **options)

    def add_model(self, model: nn.Module) -> None:
        for path, module in model.named_modules():
            class_name = type(module).__name__
            name = f"{path} ({class_name})" if path else class_name
            if id(module) not in self.callers:
                weakref.finalize(module, self.callers.pop, id(module)).atexit = False
            code = _call.__code__.replace(co_name=name, co_filename=MODULE_FILE)
            self.callers[id(module)] = types.FunctionType(code, globals())
        is_known = any(reference() is model for reference in self.models)
        if not is_known and next(model.parameters(), None) is not None:
            self.models.append(weakref.ref(model))
            self.on_new_model()

    def named_weights(self) -> list[tuple[str, torch.Tensor]]:
        """With the buffers. If a tensor comes twice, its later name is the fuller one."""
        weights: list[tuple[str, torch.Tensor]] = []
        for reference in self.models:
            model = reference()
            if model is not None:
                weights += [*model.named_parameters(), *model.named_buffers()]
        return weights
