"""Times one loss evaluation in PyTorch, ONNX Runtime and JAX, on one core, each at its best.

    taskset -c 0 python peers.py MODEL.yaml SAMPLES [torch onnxruntime jax]

Prints JSON: microseconds per evaluation for each peer, the best over its settings (sample chunk,
memory format, vmap). Parameters arrive as a flat vector on every call, as they do in a search.
"""

import contextlib
import io
import json
import os
import pathlib
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
warnings.filterwarnings("ignore")
sys.path[:0] = [str(pathlib.Path(__file__).resolve().parents[2] / folder) for folder in ("testdata", "bench")]

# ruff: noqa: B023
import numpy as np
import swingup
import torch
import torch_model as reference

torch.set_num_threads(1)
torch.set_grad_enabled(False)
POPULATION = 8
Spec = dict[str, Any]
Tensor = Any  # of PyTorch or of JAX


def microseconds(call: Callable[[], object], evaluations: int = 1) -> float:
    """The fastest of at least three warm calls: the figure least disturbed by a busy machine."""
    call()
    times: list[float] = []
    end = time.perf_counter() + 0.3
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times) * 1e6 / evaluations


def chunkings(x: Tensor, y: Tensor) -> list[list[tuple[Tensor, Tensor]]]:
    sizes = [n for n in (32, 256) if n < len(x)] + [len(x)]
    return [list(zip(x.split(n), y.split(n))) for n in sizes]


def time_torch(spec: Spec, module: torch.nn.Module, params: Tensor, x: Tensor, y: Tensor) -> dict[str, float]:
    def total(p: Tensor, chunks: list[tuple[Tensor, Tensor]]) -> Tensor:
        return sum(reference.loss(spec, reference.apply(module, p, a), b, p) for a, b in chunks)

    layouts = [x] + ([x.clone(memory_format=torch.channels_last)] if x.dim() == 4 else [])
    times = [microseconds(lambda: total(params, c)) for v in layouts for c in chunkings(v, y)]
    if len(params) < 1e5:
        population = params + 0.01 * torch.randn(POPULATION, len(params))
        for chunks in chunkings(x, y)[-2:]:
            batched = torch.vmap(lambda p: total(p, chunks))
            with contextlib.suppress(RuntimeError):  # vmap lacks some operations, such as a GRU
                times.append(microseconds(lambda: batched(population), POPULATION))
    return {"torch": min(times)}


def time_onnxruntime(spec: Spec, module: torch.nn.Module, params: Tensor, x: Tensor, y: Tensor) -> dict[str, float]:
    import onnxruntime

    class Loss(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.module = module

        def forward(self, a: Tensor, b: Tensor) -> Tensor:
            return reference.loss(spec, self.module(a), b, None)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    file = io.BytesIO()
    torch.backends.mha.set_fastpath_enabled(False)  # which cannot be exported
    torch.onnx.export(
        Loss().eval(), (x[:2], y[:2]), file, dynamo=False, export_params=False,
        do_constant_folding=False, input_names=["x", "y"],
        dynamic_axes={"x": {0: "n"}, "y": {0: "n"}},
    )  # fmt: skip
    session = onnxruntime.InferenceSession(file.getvalue(), options)
    state = Loss().state_dict()
    weights = {i.name: state[i.name].numpy() for i in session.get_inputs()[2:]}
    times = []
    for chunks in chunkings(x, y):
        feeds = [{"x": a.numpy(), "y": b.numpy(), **weights} for a, b in chunks]
        times.append(microseconds(lambda: [session.run(None, feed) for feed in feeds]))
    return {"onnxruntime": min(times)}


def time_jax(spec: Spec, module: torch.nn.Module, params: Tensor, x: Tensor, y: Tensor) -> dict[str, float]:
    import jax
    import jax.numpy as jnp

    def unrolled(layers: list[Spec]) -> Iterator[Spec]:
        for layer in layers:
            yield from unrolled(layer["layers"] * layer["times"]) if "times" in layer else [layer]

    layers = list(unrolled(spec["layers"]))
    if {layer["type"] for layer in layers} - {"dense", "conv", "maxpool", "flatten", "sympnet"}:
        return {}
    shapes = [tuple(p.shape) for p in module.parameters()]
    offsets = np.cumsum([0] + [np.prod(s) for s in shapes])
    acts = {None: lambda v: v, "relu": jax.nn.relu, "tanh": jnp.tanh}

    def chunk_loss(p: Tensor, a: Tensor, b: Tensor) -> Tensor:
        views = (p[offsets[i] : offsets[i + 1]].reshape(s) for i, s in enumerate(shapes))
        for layer in layers:
            act = acts[layer.get("act")]
            if layer["type"] == "dense":
                a = act(a @ next(views).T + next(views))
            elif layer["type"] == "conv":
                stride, pad = (layer.get("stride", 1),) * 2, [(layer.get("pad", 0),) * 2] * 2
                order = ("NHWC", "OIHW", "NHWC")
                a = jax.lax.conv_general_dilated(a, next(views), stride, pad, None, None, order)
                a = act(a + next(views))
            elif layer["type"] == "maxpool":
                window = (1, layer["kernel"], layer["kernel"], 1)
                a = jax.lax.reduce_window(a, -jnp.inf, jax.lax.max, window, window, "VALID")
            elif layer["type"] == "flatten":
                a = a.transpose(0, 3, 1, 2).reshape(len(a), -1)
            else:
                K, gain, bias = next(views), next(views), next(views)
                q, m = a if isinstance(a, tuple) else jnp.split(a, 2, 1)
                kick = layer["h"] * (gain * act((m if layer["update"] == "q" else q) @ K.T + bias)) @ K
                a = (q + kick, m) if layer["update"] == "q" else (q, m - kick)
        a = jnp.concatenate(a, 1) if isinstance(a, tuple) else a
        if b.ndim > 1:
            return jnp.mean((a - b) ** 2)
        return -jnp.mean(jnp.take_along_axis(jax.nn.log_softmax(a), b[:, None], 1))

    def total(p: Tensor, xs: Tensor, ys: Tensor) -> Tensor:
        return jax.lax.map(lambda chunk: chunk_loss(p, *chunk), (xs, ys)).mean()

    x = x.permute(0, 2, 3, 1) if x.dim() == 4 else x
    one = jnp.asarray(params.numpy())
    population = jnp.asarray((params + 0.01 * torch.randn(POPULATION, len(params))).numpy())
    single, batched = jax.jit(total), jax.jit(jax.vmap(total, (0, None, None)))
    times = []
    for size in {n for n in (32, 256, 1000, len(x)) if len(x) % n == 0}:
        xs, ys = (jnp.asarray(v.numpy()).reshape(-1, size, *v.shape[1:]) for v in (x, y))
        times.append(microseconds(lambda: single(one, xs, ys).block_until_ready()))
        times.append(microseconds(lambda: batched(population, xs, ys).block_until_ready(), POPULATION))
    return {"jax": min(times)}


def time_swingup(episodes: int) -> dict[str, float]:
    import jax
    import jax.numpy as jnp

    @jax.jit
    def losses(members: Tensor, noise: Tensor) -> Tensor:
        layers = swingup.unpack(members)
        return -jax.lax.fori_loop(0, swingup.STEPS, lambda _, state: swingup.step(jnp, layers, state), swingup.start(noise))[-1].mean(1)

    times = []
    for size in (1, 16, 64):
        members, noise = (jnp.asarray(v.numpy()) for v in (0.1 * torch.randn(size, swingup.PARAMETERS), torch.randn(4, size, episodes)))
        times.append(microseconds(lambda: losses(members, noise).block_until_ready(), size))
    return {"jax": round(min(times), 1)}


def main(path: str, samples: str, *peers: str) -> None:
    if pathlib.Path(path).stem == "swingup":
        print(json.dumps(time_swingup(int(samples)) if "jax" in (peers or ["jax"]) else {}))
        return
    spec = reference.load(path)
    # The peers get their data already scaled, so that they are not charged for it.
    spec["layers"] = [layer for layer in spec["layers"] if layer["type"] != "normalize"]
    module = reference.build(spec)
    params = torch.nn.utils.parameters_to_vector(module.parameters()).detach()
    x, y = reference.random_data(spec, reference.output_shape(module, spec["input"]), int(samples))
    result: dict[str, float] = {}
    for peer in peers or ("torch", "onnxruntime", "jax"):
        result |= globals()[f"time_{peer}"](spec, module, params, x, y)
    print(json.dumps({name: round(value, 1) for name, value in result.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
