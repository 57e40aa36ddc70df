"""Runs the user's script as `python` would, until it ends or has made its steps, and writes the report."""

from __future__ import annotations

import dataclasses
import faulthandler
import json
import os
import runpy
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, TypedDict

from runner_torch import prediction
from runner_torch.case import built_in, cards, errors, sources
from runner_torch.imports import after_import

if TYPE_CHECKING:
    from runner_torch.case.meter import Meter


class Request(TypedDict):
    script: str | None
    module: str | None
    args: list[str]
    steps: int
    is_prediction: bool
    explains: bool
    # The bytes that PyTorch's allocator may take of a card that is bigger than the target.
    allocator_limit: int | None
    report_file: str


class Case:
    def __init__(self, request: Request, before_report: Callable[[], None]) -> None:
        self.request = request
        self.before_report = before_report
        self.process = os.getpid()
        self.start = time.perf_counter()
        self.meter: Meter | None = None
        self.script_globals: dict[str, Any] = {}

    def start_meter(self) -> None:
        from runner_torch.case.meter import Meter

        self.meter = Meter(self.request["steps"], self.request["allocator_limit"], self.start, stop=self.stop)
        if self.request["explains"]:
            self.meter.record_owners()

    def run(self) -> int | str | None:
        """Gives what the script would have passed to `sys.exit`."""
        try:
            # As in the interpreter, its globals outlive it. Otherwise they would count as garbage.
            self.script_globals = run_as_main(self.request)
            exit_code = None
        except SystemExit as exit_request:
            exit_code = exit_request.code
        except BaseException as error:  # noqa: BLE001
            errors.print_traceback(error)
            if self.meter is not None:
                self.meter.on_uncaught(error)
            self.write_report(error=errors.describe(error))
            return 1
        if exit_code in (None, 0):
            # The interpreter would wait for these too.
            threading._shutdown()  # type: ignore[attr-defined]
        self.write_report()
        return exit_code

    def stop(self) -> None:
        """Ends the script at once. An exception could be caught, or lead it to save a checkpoint."""
        if os.getpid() == self.process:
            self.write_report(was_stopped=True)
            exit_now(0)

    def write_report(self, was_stopped: bool = False, error: errors.Error | None = None) -> None:
        # A process that the script has forked comes here too, unless it calls `os._exit`.
        if os.getpid() != self.process:
            return
        self.before_report()
        figures = self.meter.figures() if self.meter is not None else None
        peaks = figures["memory"] if figures is not None else None
        recording = None
        if self.request["is_prediction"] and self.meter is not None and peaks is not None:
            prediction.end_case(peaks["allocated"])
            if error is None:
                recording = self.meter.recording(peaks["allocated"])
        imported = sources.imported_files()
        report: dict[str, Any] = {
            "process": self.process,
            "was_stopped": was_stopped,
            "error": error,
            "figures": figures,
            "recording": recording,
            "has_garbage_tensors": self.meter is not None and self.meter.may_recording_have_changed_peak(),
            "own_files": sources.own_files(imported),
            "installed_folders": sources.installed_folders(imported),
            "built_in": built_in.facts and dataclasses.asdict(built_in.facts),
        }
        with open(self.request["report_file"], "w", encoding="utf-8") as file:
            json.dump(report, file)


def main(request: Request, before_report: Callable[[], None] = lambda: None) -> NoReturn:
    # At its `timeout`, the log then shows where the script was.
    faulthandler.register(signal.SIGTERM, chain=True)
    if request["is_prediction"]:
        prediction.begin_case()
        cards.renumber_chosen_cards()
    case = Case(request, before_report)
    after_import("torch", case.start_meter)
    exit_code = case.run()
    if request["is_prediction"] and not isinstance(exit_code, str):
        # Whatever the script would write on its way out is discarded, and unloading PyTorch takes a second.
        exit_now(exit_code or 0)
    sys.exit(exit_code)


def run_as_main(request: Request) -> dict[str, Any]:
    script = request["script"]
    if script is not None:
        sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
        sys.argv = [script, *request["args"]]
        return runpy.run_path(script, run_name="__main__")
    if not built_in.is_built_in(request["module"]):
        sys.path.insert(0, os.getcwd())
    sys.argv = ["-m", *request["args"]]
    return runpy.run_module(str(request["module"]), run_name="__main__", alter_sys=True)


def exit_now(code: int) -> NoReturn:
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(code)
