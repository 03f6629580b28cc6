"""Times PyTorch on the work that `nograd bench --device cuda` does.

    python bench/torch_gpu.py [MODEL ...] [--samples N] [--population N]

Prints a line of JSON for each model: the microseconds for one vector, and for
each member of a population, with the settings that were fastest; for swingup, the steps a second. As in nograd,
a call starts with its vector (or a population's mean) on the host, ends with the
losses there, and takes the median time. The data stays on the device, already
normalised. The settings are the memory format, the number of members that vmap
takes at once, and whether the call is replayed as a CUDA graph. cuDNN picks its
fastest algorithms and may use TF32, which is less exact than nograd's float32.
"""

import argparse
import importlib
import itertools
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import swingup
import torch

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "testdata"))
reference = importlib.import_module("torch_model")

STANDARD_SAMPLES = {
    "cnn-small": 2048, "lenet5": 2048, "mlp-mnist": 2048, "mlp-tiny": 10_000, "sympnet": 628, "wide-bytes": 4096,
    "gru-small": 512, "transformer-tiny": 512, "swingup": swingup.EPISODES,
}  # fmt: skip
SIGMA = 0.01

Function = Callable[[torch.Tensor], torch.Tensor]
Candidates = Iterator[tuple[dict[str, Any], Function]]


class Workload:
    """A model with random data on a device."""

    def __init__(self, path: Path, samples: int, device: torch.device) -> None:
        self.spec = reference.load(path)
        self.spec["layers"] = [layer for layer in self.spec["layers"] if layer["type"] != "normalize"]
        self.module = reference.build(self.spec)
        self.params = torch.nn.utils.parameters_to_vector(self.module.parameters())
        shape = reference.output_shape(self.module, self.spec["input"])
        self.module.to(device)

        inputs, self.labels = (values.to(device) for values in reference.random_data(self.spec, shape, samples))
        self.layouts = {"contiguous": inputs}
        if inputs.dim() == 4:
            self.layouts["channels-last"] = inputs.clone(memory_format=torch.channels_last)

    def loss(self, inputs: torch.Tensor) -> Function:
        return lambda p: reference.loss(self.spec, reference.apply(self.module, p, inputs), self.labels, p)

    def one_vector(self) -> Candidates:
        for layout, inputs in self.layouts.items():
            yield {"layout": layout}, self.loss(inputs)

    def population(self, size: int) -> Candidates:
        for chunk in sorted({min(n, size) for n in (1, 8, 32, size)}):
            for layout, inputs in self.layouts.items():
                yield {"layout": layout, "vmap": chunk}, mirrored(self.loss(inputs), size, chunk)


def episodes(size: int, count: int) -> Function:
    """Returns the swing-up losses of a Gaussian population as a function of its mean."""

    def losses(mean: torch.Tensor) -> torch.Tensor:
        layers = [(w.contiguous(), b) for w, b in swingup.unpack(mean + SIGMA * torch.randn(size, len(mean), device=mean.device))]
        state = swingup.start(torch.randn(4, 1, count, device=mean.device).expand(-1, size, -1))
        for _ in range(swingup.STEPS):
            state = swingup.step(torch, layers, state)
        return -state[-1].mean(1)

    return losses


def mirrored(loss: Function, size: int, chunk: int) -> Function:
    """Returns the losses of a Gaussian population as a function of its mean."""

    def losses(mean: torch.Tensor) -> torch.Tensor:
        noise = SIGMA * torch.randn((size + 1) // 2, len(mean), device=mean.device)
        members = mean + torch.cat([noise, -noise])[:size]
        if chunk == 1:
            return torch.stack([loss(member) for member in members])
        return torch.vmap(loss, chunk_size=chunk)(members)

    return losses


def captured(function: Function, argument: torch.Tensor) -> Function:
    """Returns the function as a CUDA graph, which always reads that same tensor."""
    # cuDNN must finish trying algorithms, on a side stream, before the capture.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            function(argument)
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function(argument)

    def replay(_: torch.Tensor) -> torch.Tensor:
        graph.replay()
        return result

    return replay


def microseconds(function: Function, params: torch.Tensor, device: torch.device, graph: bool, seconds: float) -> float:
    argument = params.to(device, copy=True)
    if device.type == "cuda":
        params = params.pin_memory()
    if graph:
        function = captured(function, argument)

    def call() -> float:
        start = time.perf_counter()
        function(argument.copy_(params, non_blocking=True)).cpu()
        return time.perf_counter() - start

    call()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        times.append(call())
    return 1e6 * statistics.median(times)


def fastest(candidates: Candidates, params: torch.Tensor, device: torch.device, seconds: float) -> tuple[float, dict[str, Any]]:
    results = []
    for (settings, function), graph in itertools.product(candidates, (False, True) if device.type == "cuda" else (False,)):
        settings = settings | {"graph": graph}
        try:
            results.append((microseconds(function, params, device, graph, seconds), settings))
        except RuntimeError as error:  # out of memory, or an operation that vmap or a graph refuses
            print(f"{settings} is left out: {str(error).splitlines()[0]}", file=sys.stderr)
        torch.cuda.empty_cache()
    if not results:
        sys.exit("no setting ran")
    return min(results, key=lambda result: result[0])


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(STANDARD_SAMPLES), help="model files, or standard models' names")
    parser.add_argument("--samples", type=positive, help="default: a standard model's own number, else 2,048")
    parser.add_argument("--population", type=positive, help="default: 256, or 4,096 for swingup")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each setting")
    args = parser.parse_args()

    device = torch.device(args.device)
    if device.type == "cuda":
        if not torch.cuda.is_available():
            parser.error("PyTorch sees no CUDA card; try --device cpu")
        torch.cuda.set_device(device.index or 0)
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    torch.set_float32_matmul_precision("high")
    torch.backends.cudnn.benchmark = True

    for name in args.models:
        path = ROOT / "bench" / "models" / f"{name}.yaml" if name in STANDARD_SAMPLES else Path(name)
        if not path.is_file():
            parser.error(f"{name} is neither a file nor one of {', '.join(STANDARD_SAMPLES)}")
        samples = args.samples or STANDARD_SAMPLES.get(name, 2048)
        if name == "swingup":
            size = args.population or 4096
            took, settings = fastest(iter([({}, episodes(size, samples))]), torch.zeros(swingup.PARAMETERS), device, args.seconds)
            rate = round(1e6 * size * samples * swingup.STEPS / took)
            print(json.dumps({"model": name, "population": size, "steps_per_second": rate, "settings": settings}), flush=True)
            continue
        size, work = args.population or 256, Workload(path, samples, device)
        one, one_settings = fastest(work.one_vector(), work.params, device, args.seconds)
        many, many_settings = fastest(work.population(size), work.params, device, args.seconds)
        report = {
            "model": name,
            "samples": samples,
            "torch": torch.__version__,
            "device": torch.cuda.get_device_name() if device.type == "cuda" else device.type,
            "us_per_eval": round(one, 1),
            "settings": one_settings,
            "population": {
                "size": size,
                "us_per_eval": round(many / size, 1),
                "evals_per_second": round(1e6 * size / many, 1),
                "settings": many_settings,
            },
        }
        print(json.dumps(report), flush=True)


if __name__ == "__main__":
    main()
