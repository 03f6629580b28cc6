"""Prints a table of test accuracies after training for a fixed time, and redraws docs/pictures/learning.svg. run.py calls it.

    python learn.py NOGRAD FOLDER
"""

import gzip
import json
import pathlib
import subprocess
import sys
import tempfile
import time

import matplotlib.pyplot as plt
import numpy as np
import torch
from page import table, versions
from torch import nn

ROOT = pathlib.Path(__file__).resolve().parent.parent.parent
SECONDS = (0.25, 0.5, 1, 2, 4, 8, 16)
FILES = {"--data": "train-images", "--labels": "train-labels", "--test-data": "t10k-images", "--test-labels": "t10k-labels"}
ADAM = "PyTorch's Adam"


def ours(binary: str, files: dict[str, pathlib.Path], model: str, algo: str, seconds: float) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        path, out = pathlib.Path(scratch, "model.yaml"), pathlib.Path(scratch, "run")
        path.write_text(model, encoding="utf-8")
        training = [f"{flag}={files[flag]}" for flag in ("--data", "--labels")]
        subprocess.run([binary, "search", path, *training, "--algo", algo, "--time", f"{seconds}s", "--out", out], check=True, capture_output=True)
        if json.loads((out / "summary.json").read_text(encoding="utf-8"))["reason"] != "time":
            raise RuntimeError(f"{algo} stopped early")
        line = subprocess.check_output([binary, "eval", path, *(f"{flag}={file}" for flag, file in files.items()), "--params", out / "best.npy"])
    return float(line.split()[2])


def dense_net() -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))


def convolutional_net() -> nn.Module:
    first, second = ([nn.Conv2d(inputs, outputs, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)] for inputs, outputs in ((1, 8), (8, 16)))
    return nn.Sequential(*first, *second, nn.Flatten(), nn.Linear(784, 10))


def adam(files: dict[str, pathlib.Path], net: nn.Module, rate: float, seconds: float) -> float:
    """Takes batches of 128, and a rate that falls to zero, as nodes does."""
    arrays = [np.frombuffer(gzip.decompress(path.read_bytes()), "u1") for path in files.values()]
    x, test_x = (torch.tensor(a[16:]).view(-1, 1, 28, 28) / 255 for a in arrays[::2])
    y, test_y = (torch.tensor(a[8:]).long() for a in arrays[1::2])
    optimizer = torch.optim.Adam(net.parameters(), fused=True)
    start = time.perf_counter()
    while (left := 1 - (time.perf_counter() - start) / seconds) > 0:
        optimizer.param_groups[0]["lr"] = rate * left
        batch = torch.randint(len(x), (128,))
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(x[batch]), y[batch]).backward()
        optimizer.step()
    with torch.no_grad():
        return float((net(test_x).argmax(1) == test_y).float().mean())


def draw(lines: dict[str, list[float]]) -> None:
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for name, accuracies in lines.items():
        axes.plot(SECONDS, 100 * np.array(accuracies), marker="o", linestyle="--" if name == ADAM else "-", label=name)
    axes.set(xscale="log", xlabel="seconds of training", ylabel="test accuracy, %", ylim=(60, 91), title="A 784-128-10 net on Fashion-MNIST")
    axes.set_xticks(SECONDS, [f"{s:g}" for s in SECONDS])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(ROOT / "docs/pictures/learning.svg", metadata={"Date": None})


def main(binary: str, folder: pathlib.Path) -> None:
    files = {flag: next(folder.glob(f"{name}*.gz")) for flag, name in FILES.items()}
    dense, convolutional = ((ROOT / f"bench/models/{name}.yaml").read_text(encoding="utf-8") for name in ("mlp-wide", "cnn-mnist"))
    strategies, longest = ("nodes", "lowrank", "openes"), SECONDS[-1]
    torch.manual_seed(1)
    adam(files, dense_net(), 0.005, 1)  # Its first calls are slow.
    lines = {ADAM: [adam(files, dense_net(), 0.005, s) for s in SECONDS]}
    lines |= {algo: [ours(binary, files, dense, algo, s) for s in SECONDS] for algo in strategies}
    draw(lines)

    def of_strategies(model: str) -> list[str]:
        return [f"{ours(binary, files, model, algo, longest):.1%}" for algo in strategies]

    rows = [
        ["`mlp-wide`, a 784-128-10 net", *(f"{line[-1]:.1%}" for line in lines.values())],
        ["The same with `step` in place of `relu`", "No gradient", *of_strategies(dense.replace("relu", "step"))],
        ["`cnn-mnist`, two convolutions", f"{adam(files, convolutional_net(), 0.01, longest):.1%}", *of_strategies(convolutional)],
    ]
    print(table([f"Test accuracy after {longest} s", ADAM, *(f"`{algo}`" for algo in strategies)], rows) + versions("torch"), end="")


if __name__ == "__main__":
    main(sys.argv[1], pathlib.Path(sys.argv[2]))
