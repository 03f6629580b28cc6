"""Trains one net for several lengths of time with each method, on all cores, and redraws docs/pictures/learning.svg.

    python bench/compare/learn.py FOLDER

FOLDER holds Fashion-MNIST's four gzipped IDX files. Needs Go, and the packages torch, numpy and matplotlib.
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

ROOT = pathlib.Path(__file__).resolve().parent.parent.parent
SECONDS = (0.25, 0.5, 1, 2, 4, 8, 16)
FILES = {"--data": "train-images", "--labels": "train-labels", "--test-data": "t10k-images", "--test-labels": "t10k-labels"}


def ours(binary: str, files: dict[str, pathlib.Path], algo: str, seconds: float) -> float:
    model = str(ROOT / "bench/models/mlp-wide.yaml")
    with tempfile.TemporaryDirectory() as out:
        training = [f"{flag}={files[flag]}" for flag in ("--data", "--labels")]
        subprocess.run([binary, "search", model, *training, "--algo", algo, "--time", f"{seconds}s", "--out", out], check=True, capture_output=True)
        if json.loads(pathlib.Path(out, "summary.json").read_text(encoding="utf-8"))["reason"] != "time":
            raise RuntimeError(f"{algo} stopped early")
        line = subprocess.check_output([binary, "eval", model, *(f"{flag}={path}" for flag, path in files.items()), "--params", f"{out}/best.npy"])
    return float(line.split()[2])


def adam(files: dict[str, pathlib.Path], seconds: float) -> float:
    """Batches of 128, and a rate that falls from 0.005 to zero, as for nodes."""
    arrays = [np.frombuffer(gzip.decompress(path.read_bytes()), "u1") for path in files.values()]
    x, test_x = (torch.tensor(a[16:]).view(-1, 784) / 255 for a in arrays[::2])
    y, test_y = (torch.tensor(a[8:]).long() for a in arrays[1::2])
    torch.manual_seed(1)
    net = torch.nn.Sequential(torch.nn.Linear(784, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10))
    optimizer = torch.optim.Adam(net.parameters(), fused=True)
    start = time.perf_counter()
    while (left := 1 - (time.perf_counter() - start) / seconds) > 0:
        optimizer.param_groups[0]["lr"] = 0.005 * left
        batch = torch.randint(len(x), (128,))
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(net(x[batch]), y[batch]).backward()
        optimizer.step()
    return float((net(test_x).argmax(1) == test_y).float().mean())


def main(folder: pathlib.Path) -> None:
    files = {flag: next(folder.glob(f"{name}*.gz")) for flag, name in FILES.items()}
    adam(files, 1)  # Its first calls are slow.
    lines = {"PyTorch's Adam": [adam(files, s) for s in SECONDS]}
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["go", "build", "-o", f"{scratch}/nograd", "./cmd/nograd"], cwd=ROOT, check=True)
        lines |= {algo: [ours(f"{scratch}/nograd", files, algo, s) for s in SECONDS] for algo in ("nodes", "lowrank", "openes")}
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for name, accuracies in lines.items():
        print(name, *(f"{a:.1%}" for a in accuracies))
        axes.plot(SECONDS, 100 * np.array(accuracies), marker="o", linestyle="--" if "Adam" in name else "-", label=name)
    axes.set(xscale="log", xlabel="seconds of training", ylabel="test accuracy, %", ylim=(60, 91), title="A 784-128-10 net on Fashion-MNIST")
    axes.set_xticks(SECONDS, [f"{s:g}" for s in SECONDS])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(ROOT / "docs/pictures/learning.svg", metadata={"Date": None})


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
