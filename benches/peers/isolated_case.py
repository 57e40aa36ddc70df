"""Prints the seconds that optimum-benchmark takes for one isolated case of almost no work."""

import sys
import time

from optimum_benchmark import Benchmark, BenchmarkConfig, InferenceConfig, ProcessConfig, PyTorchConfig


def launch(model: str) -> float:
    shapes = {"batch_size": 1, "sequence_length": 4}
    scenario = InferenceConfig(latency=True, memory=True, iterations=1, duration=0, warmup_runs=0, input_shapes=shapes)
    backend = PyTorchConfig(model=model, device="cpu", task="feature-extraction", library="transformers")
    config = BenchmarkConfig(name="tiny", launcher=ProcessConfig(), scenario=scenario, backend=backend)
    start = time.perf_counter()
    Benchmark.launch(config)
    return time.perf_counter() - start


if __name__ == "__main__":
    # The faster of two, so that a cold disk is not held against it.
    print(min(launch(sys.argv[1]) for _ in range(2)))
