"""Steps an MLP, and tells `runner` each step's time and the allocator's peak."""

import argparse
import json
import os
import time
from collections.abc import Callable
from itertools import accumulate

import torch
from torch import nn

INPUTS, CLASSES, WARMUP, STEPS = 512, 10, 3, 20
DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
Step = Callable[[], None]


def report(**metrics: float) -> None:
    """One JSON line for each call. Outside `runner`, it goes to the terminal."""
    with open(os.environ.get("RUNNER_METRICS", "/dev/stdout"), "a") as file:
        print(json.dumps(metrics), file=file)


def build(options: argparse.Namespace) -> Step:
    torch.manual_seed(0)
    width, where = options.hidden, {"device": options.device, "dtype": DTYPES[options.precision]}
    layers = [nn.Linear(INPUTS, width, **where), nn.ReLU(), nn.Linear(width, width, **where), nn.ReLU()]
    model = nn.Sequential(*layers, nn.Linear(width, CLASSES, **where))
    inputs = torch.randn(options.batch_size, INPUTS, **where)
    labels = torch.randint(CLASSES, (options.batch_size,), device=options.device)
    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> None:
        with torch.set_grad_enabled(options.mode == "training"):
            output = model(inputs)
        if output.requires_grad:
            nn.functional.cross_entropy(output, labels).backward()
            optimizer.step()
            optimizer.zero_grad()
        if options.device == "cuda":
            torch.cuda.synchronize()

    return step


def warm_up(options: argparse.Namespace) -> tuple[Step, int]:
    """Gives the step, and the most bytes that tensors have held from the first one on."""
    # The CPU's allocator keeps no peak, but tells the profiler of every change.
    with torch.autograd.profiler.profile(profile_memory=True, enabled=options.device == "cpu") as profile:
        step = build(options)
        for _ in range(WARMUP):
            step()
    if options.device == "cuda":
        return step, torch.cuda.max_memory_allocated()
    changes = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    return step, max(accumulate(event.nbytes() for event in sorted(changes, key=lambda event: event.start_ns())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hidden", type=int, default=256)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--precision", choices=DTYPES, default="f32")
    parser.add_argument("--mode", choices=["inference", "training"], default="inference")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    step, peak = warm_up(parser.parse_args())
    report(allocator_peak=peak)
    for _ in range(STEPS):
        start = time.perf_counter()
        step()
        report(step_time=time.perf_counter() - start)


if __name__ == "__main__":
    main()
