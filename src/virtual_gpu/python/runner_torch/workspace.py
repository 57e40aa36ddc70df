"""Finds how much of the peak is guessed: the workspace and the reserve space that NVIDIA's libraries ask for.

The driver guesses their sizes, and PyTorch allocates them like any tensor. A workspace lives for one call, of which
the driver tells us. A recurrent layer's reserve space lives until autograd drops it, of which a finalizer tells us.
At each of these events we look at PyTorch's peak: if it has risen since the last one, we know what was live then.
"""

from __future__ import annotations

import atexit
import ctypes
import weakref
from collections.abc import Callable
from typing import Any

import torch

from runner_torch import kernels, notes
from runner_torch.imports import after_import
from runner_torch.values import tracking

MIB = 1 << 20
# A guess is a reason for doubt above this share of the peak.
DOUBTFUL_SHARE = 0.05
CONVOLUTION = "cuDNN's convolutions"
RECURRENT = "cuDNN's recurrent layers"

# `Observer` of the driver's `workspace.rs`.
Observer = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_bool, ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint64)

# Each is told who uses a workspace and its size, while that is live.
listeners: list[Callable[[str, int], None]] = []


class Guesses:
    """What has been guessed so far, on the first card."""

    def __init__(self) -> None:
        self.peak = 0
        # The guessed bytes that were live at `peak`, by their user.
        self.at_peak: dict[str, int] = {}
        # The sizes of the live reserve spaces and dropout states, by address.
        self.held: dict[int, int] = {}
        self.users: set[str] = set()
        # For each library whose workspace is left out, the most that was allocated during one of its calls.
        self.left_out: dict[str, int] = {}
        self.was_benchmarked = False

    def catch_up(self, peak: int) -> None:
        """Must be called before `held` changes, and before PyTorch's peak is reset."""
        if peak > self.peak:
            self.peak = peak
            self.at_peak = {RECURRENT: sum(self.held.values())}

    def on_call(self, name: bytes, is_guessed: bool, workspace: int, reserve_address: int, reserve: int) -> None:
        if torch._C._cuda_getDevice() != 0:
            return
        user = name.decode()
        allocated = _allocated_bytes()
        self.catch_up(allocated["peak"])
        if not is_guessed:
            self.left_out[user] = max(self.left_out.get(user, 0), allocated["current"])
            return
        self.users.add(user)
        for listener in listeners:
            listener(user, workspace)
        if user == CONVOLUTION and torch._C._get_cudnn_benchmark():
            self.was_benchmarked = True
        live = {RECURRENT: sum(self.held.values())}
        live[user] = live.get(user, 0) + workspace
        if reserve_address not in self.held:
            live[user] += reserve
        if allocated["current"] == self.peak and sum(live.values()) > sum(self.at_peak.values()):
            self.at_peak = live

    def hold(self, tensor: torch.Tensor | None) -> None:
        """Counts a tensor as guessed until its memory is freed."""
        if tensor is None or tensor.get_device() != 0:
            return
        storage = tensor.untyped_storage()
        address = storage.data_ptr()
        if address != 0 and address not in self.held:
            self.held[address] = storage.nbytes()
            weakref.finalize(storage, self.release, address).atexit = False

    def release(self, address: int) -> None:
        self.catch_up(_allocated_bytes()["peak"])
        del self.held[address]


_guesses = Guesses()
_observer = Observer(_guesses.on_call)


def install() -> None:
    """Must be called after `values.install`, one of whose handlers it replaces."""
    driver = ctypes.CDLL(None)
    if not hasattr(driver, "runnerVirtualObserveWorkspaces") or not torch.backends.cudnn.is_available():
        return
    # PyTorch chooses kernels by cuDNN's version, and each wheel is installed with the one that it was built for.
    driver.runnerVirtualSetCudnnVersion(*torch._C._cudnn.getCompileVersion())
    driver.runnerVirtualObserveWorkspaces(_observer)
    kernels.intercept("aten::_cudnn_rnn", torch._C.DispatchKey.CUDA, _run_and_hold)
    _watch_resets()
    after_import("torch._dynamo", _hide_from_compiler)
    atexit.register(_add_notes_at_exit)


def add_notes(peak_allocated: int) -> None:
    """Says how much of the first card's peak is a guess, if the program used a library that needs one."""
    _guesses.catch_up(peak_allocated)
    guessed = sum(_guesses.at_peak.values())
    if guessed > 0:
        users = " and ".join(sorted(user for user, size in _guesses.at_peak.items() if size > 0))
        share = guessed / peak_allocated
        write = notes.doubt if share > DOUBTFUL_SHARE else notes.remark
        buffers = "workspace and reserve space" if RECURRENT in users else "workspace"
        write(f"{guessed / MIB:.1f} MiB of the peak ({share:.1%}) is guessed {buffers} of {users}")
    elif _guesses.users:
        users = " and ".join(sorted(_guesses.users))
        notes.remark(f"the workspace of {users} is a guess, but none of it was live at the peak")
    if _guesses.was_benchmarked:
        notes.doubt(
            "with cudnn.benchmark, a card's peak can be higher while cuDNN tries its algorithms in the free memory"
        )
    for user, allocated in sorted(_guesses.left_out.items()):
        if allocated > peak_allocated * (1 - DOUBTFUL_SHARE):
            notes.doubt(f"the workspace of {user} is not counted, and was in use close to the peak")
        else:
            notes.remark(f"the workspace of {user} is not counted, but was not in use at the peak")


def _add_notes_at_exit() -> None:
    """For a program that is no `pytorch` case. A case asks for the notes itself, and runs no exit handler."""
    if torch.cuda.is_initialized():
        add_notes(max(_guesses.peak, _allocated_bytes()["peak"]))


def _allocated_bytes() -> dict[str, int]:
    return torch._C._cuda_memoryStats(0)["allocated_bytes"]["all"]


def _run_and_hold(call: kernels.Call) -> Any:
    """Only the results of PyTorch's own operator show a recurrent layer's reserve space."""
    results = tracking.forget_results(call)
    _output, _hidden, _cell, reserve, _weights = results
    dropout_state = call.args[-1]
    _guesses.hold(reserve)
    _guesses.hold(dropout_state)
    return results


def _watch_resets() -> None:
    reset = torch._C._cuda_resetPeakMemoryStats

    def catch_up_and_reset(device: int) -> None:
        if torch.cuda.is_initialized():
            _guesses.catch_up(_allocated_bytes()["peak"])
        reset(device)

    torch._C._cuda_resetPeakMemoryStats = catch_up_and_reset


def _hide_from_compiler() -> None:
    """`torch.compile` would otherwise compile our callbacks, when an operator runs between two of its graphs."""
    for function in (Guesses.on_call, Guesses.release, Guesses.catch_up, _allocated_bytes):
        torch._dynamo.eval_frame.skip_code(function.__code__)
