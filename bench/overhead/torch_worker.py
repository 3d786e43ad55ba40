"""A worker for the PyTorch workloads: torch_worker.py WORKLOAD..., which speaks as storm.cu does.

BENCH_PEER names another profiler to run under. The line "stop 0" ends it, and is answered with the GPU work it saw.
"""

import importlib
import itertools
import json
import math
import mmap
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from weights import FILES, LAYERS, SHAPES, paths

torch = importlib.import_module("torch")
Step = Callable[[], object]


def transformer(layers: int, width: int, dtype: Any) -> Any:
    options = {"dropout": 0.0, "batch_first": True, "norm_first": True, "device": "cuda", "dtype": dtype}
    blocks = [torch.nn.TransformerEncoderLayer(width, width // 64, 4 * width, **options) for _ in range(layers)]
    return torch.nn.Sequential(*blocks)


@cache
def learner(layers: int, width: int, dtype: Any) -> tuple[Any, Any]:
    model = torch.nn.Sequential(
        torch.nn.Embedding(1024, width, device="cuda", dtype=dtype), transformer(layers, width, dtype)
    )
    return model, torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)


def training(layers: int, width: int, batch: int, length: int, dtype: Any) -> Callable[[], Any]:
    model, optimizer = learner(layers, width, dtype)
    tokens = torch.randint(1024, (batch, length)).pin_memory()

    def step() -> Any:
        optimizer.zero_grad()
        loss = model(tokens.to("cuda", non_blocking=True)).float().square().mean()
        loss.backward()
        optimizer.step()
        return loss

    return step


def large_training(batch: int = 2) -> Callable[[], Any]:
    """The same tokens in fewer sequences give the GPU more work, and the host no more."""
    return training(6, 1024, batch, 16384 // batch, torch.bfloat16)


def with_readback() -> Step:
    step = large_training()
    return lambda: step().item()


def load(files: int) -> Step:
    """Maps each file and copies it tensor by tensor, as safetensors does, again and again. A step is one layer."""
    tensors = [torch.empty(shape, dtype=torch.float32, device="cuda") for shape in SHAPES]
    sizes = [math.prod(shape) for shape in SHAPES]

    def stored_layers() -> Iterator[Any]:
        for path in itertools.cycle(paths(Path(os.environ["BENCH_WEIGHTS"]), files)):
            with path.open("rb") as file:
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            yield from torch.frombuffer(mapping, dtype=torch.float32).chunk(LAYERS // files)

    layers = stored_layers()

    def step() -> None:
        for tensor, stored in zip(tensors, next(layers).split(sizes), strict=True):
            tensor.copy_(stored.view(tensor.shape))

    return step


def graph() -> Step:
    model = transformer(12, 128, torch.float32)
    batch = torch.randn(4, 32, 128, device="cuda")
    captured, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.no_grad():
        with torch.cuda.stream(stream):
            model(batch)
        torch.cuda.synchronize()
        with torch.cuda.graph(captured, stream=stream):
            result = model(batch)

    def step() -> object:
        captured.replay()
        return model, batch, result  # The graph uses their memory, so they must live as long.

    return step


WORKLOADS: dict[str, Callable[[], Step]] = {
    "train": large_training,
    "readback": with_readback,
    "short": partial(large_training, 16),
    **{name: partial(load, files) for name, files in FILES.items()},
    "eager": lambda: training(4, 128, 4, 32, torch.float32),
    "graph": graph,
}


def start_torch_profiler() -> Callable[[], int]:
    profiler = torch.profiler.profile()
    profiler.start()

    def stop() -> int:
        profiler.stop()
        on_gpu = torch.autograd.DeviceType.CUDA
        return sum(event.device_type() == on_gpu for event in profiler.profiler.kineto_results.events())

    return stop


def start_proton() -> Callable[[], int]:
    folder = Path(os.environ["MEMTOLL_OUTPUT"])
    if os.environ["BENCH_PEER"] == "proton-shared":  # With the CUPTI that PyTorch has loaded, not Triton's own.
        mapped = Path("/proc/self/maps").read_text().split()
        (folder / "libcupti.so").symlink_to(next(word for word in mapped if "/libcupti.so" in word))
        os.environ["TRITON_CUPTI_LIB_PATH"] = str(folder)
    proton = importlib.import_module("triton.profiler")
    proton.start(str(folder / "proton"), backend="cupti")

    def kernels(node: Any) -> int:
        return int(node.get("metrics", {}).get("count", 0)) + sum(map(kernels, node.get("children", [])))

    def stop() -> int:
        proton.finalize()
        return kernels(json.loads((folder / "proton.hatchet").read_text())[0])

    return stop


def timed(step: Step, count: int) -> dict[str, float]:
    """The first step finds the GPU's queue empty, so the time that it takes to return is the host's alone."""
    start = time.perf_counter()
    step()
    launching = time.perf_counter() - start
    for _ in range(count - 1):
        step()
    torch.cuda.synchronize()
    return {"seconds": time.perf_counter() - start, "launching": launching}


def answer(**fields: float) -> None:
    print("\n=", json.dumps(fields), flush=True)


def main() -> None:
    peer = os.environ.get("BENCH_PEER", "")
    torch.manual_seed(0)
    torch.backends.cuda.enable_cudnn_sdp(False)  # It compiles kernels when first used.
    torch.zeros(1, device="cuda")
    stop = start_proton() if peer.startswith("proton") else None  # It must see a graph being captured.
    steps = {name: WORKLOADS[name]() for name in sys.argv[1:]}
    for step in steps.values():
        timed(step, 2)
    if peer == "torch":
        stop = start_torch_profiler()
    answer()
    for name, count in map(str.split, sys.stdin):
        if name == "stop":
            answer(operations=stop() if stop else 0)
        else:
            answer(**timed(steps[name], int(count)))


if __name__ == "__main__":
    main()
