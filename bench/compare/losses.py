"""The sections of docs/performance.md on a loss's time and memory, beside PyTorch, ONNX Runtime and JAX. run.py writes them."""

import dataclasses
import json
import os
import pathlib
import random
import re
import struct
import subprocess
import sys
import tempfile
from typing import Any

from page import duration, table, versions

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SAMPLES = {
    "cnn-small": 2048,
    "lenet5": 2048,
    "mlp-mnist": 2048,
    "mlp-tiny": 10_000,
    "sympnet": 628,
    "wide-bytes": 4096,
    "diagonal-qkv": 3152,
    "resnet50": 16,
    "gru-small": 512,
    "transformer-tiny": 512,
    "swingup": 16,
}
PEERS = {"torch": "PyTorch", "onnxruntime": "ONNX Runtime", "jax": "JAX"}
ONE_CORE = ["taskset", "-c", "0"]


@dataclasses.dataclass
class Timing:
    microseconds: float
    megabytes: float  # the peak RSS of the whole process


@dataclasses.dataclass
class Row:
    model: str
    ours: Timing
    report: dict[str, Any]
    peers: dict[str, Timing]

    def lead(self) -> float:
        return min(peer.microseconds for peer in self.peers.values()) / self.ours.microseconds


def measure(command: list[Any]) -> tuple[Any, float]:
    """Returns a command's JSON output, or None if it fails, and its peak RSS in MB.

    Linux counts this process's RSS as the least peak of its child, so this script must import nothing large, such as NumPy.
    """
    with tempfile.TemporaryFile() as out:
        child = subprocess.Popen([str(part) for part in command], stdout=out, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        return None if child.returncode else json.load(out), usage.ru_maxrss * 1024 / 1e6


def model_file(model: str) -> pathlib.Path:
    return ROOT / "bench" / "models" / f"{model}.yaml"


def bench(binary: str, model: str, samples: int, population: int = 1, workers: int = 1) -> tuple[Any, float]:
    """The fastest of a few short runs, since the peers are given their fastest call."""
    flags = ["--samples", samples, "--population", population, "--workers", workers, "--duration", "100ms"]
    command = [*(ONE_CORE if workers == 1 else []), binary, "bench", model_file(model), *flags, "--json"]
    runs = [measure(command) for _ in range(1 if model == "resnet50" else 5)]
    report, megabytes = min(runs, key=lambda run: run[0]["us_per_eval"])
    report["pool"] = max((run[0]["pool"] for run in runs), key=lambda pool: pool["evals_per_second"])
    return report, megabytes


def compare(binary: str, model: str) -> Row:
    report, megabytes = bench(binary, model, SAMPLES[model])
    row = Row(model, Timing(report["us_per_eval"], megabytes), report, {})
    for peer in PEERS:
        times, megabytes = measure([*ONE_CORE, sys.executable, HERE / "peers.py", model_file(model), SAMPLES[model], peer])
        if times:
            row.peers[peer] = Timing(times[peer], megabytes)
    print(f"{model}: {row.lead():.2f} times the fastest peer", file=sys.stderr)
    return row


def speed_table(rows: list[Row], peak: float) -> str:
    lines = []
    for row in rows:
        peers = [duration(row.peers[peer].microseconds) if peer in row.peers else "–" for peer in PEERS]
        ours = [duration(row.ours.microseconds), f"{row.report['gflops'] / peak:.0%}"]
        lines.append([f"`{row.model}`", f"{SAMPLES[row.model]:,}", *ours, *peers, f"{row.lead():.2f}×"])
    return table(["Model", "Samples", "nograd", "Share of peak", *PEERS.values(), "Speed-up over the fastest"], lines)


def memory_table(rows: list[Row]) -> str:
    lines = []
    for row in rows:
        peers = [f"{row.peers[peer].megabytes:,.0f} MB" if peer in row.peers else "–" for peer in PEERS]
        ours = [str(row.report["allocs_per_eval"]), f"{row.report['workspace_bytes'] / 1000:,.0f} kB"]
        lines.append([f"`{row.model}`", *ours, f"{row.ours.megabytes:,.0f} MB", *peers])
    return table(["Model", "Allocations per call", "Workspace", "nograd", *PEERS.values()], lines)


def growth_table(binary: str) -> str:
    cores, lines = len(os.sched_getaffinity(0)), []
    for samples, population, workers in (
        (256, 1, 1), (2048, 1, 1), (16384, 1, 1), (64, 16, 1), (64, 256, 1), (64, 256, cores), (2048, 1, cores),
    ):  # fmt: skip
        report, megabytes = bench(binary, "cnn-small", samples, population, workers)
        pool = report["pool"]
        call = duration(1e6 * population / pool["evals_per_second"])
        lines.append([f"{samples:,}", str(population), str(workers), call, str(pool["allocs_per_call"]), f"{megabytes:.0f} MB"])
    return table(["Samples", "Population", "Workers", "Time per call", "Allocations", "Peak RSS"], lines)


def chart(rows: list[Row]) -> str:
    left, width, step, top = 130, 450, 28, 44
    scale, height = width / max(1.0, *(row.lead() for row in rows)), top + step * len(rows) + 28
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="660" height="{height}" font-family="sans-serif" font-size="13">',
        f'<rect width="660" height="{height}" fill="white"/>',
        '<text x="12" y="24" font-size="15">Speed against the fastest of PyTorch, ONNX Runtime and JAX, on one core</text>',
    ]
    for i, row in enumerate(sorted(rows, key=Row.lead, reverse=True)):
        y, length, colour = top + i * step, row.lead() * scale, "#2a6fb0" if row.lead() >= 1 else "#c8622b"
        parts.append(f'<text x="{left - 8}" y="{y + 15}" text-anchor="end">{row.model}</text>')
        parts.append(f'<rect x="{left}" y="{y}" width="{length:.0f}" height="20" fill="{colour}"/>')
        parts.append(f'<text x="{left + max(length, scale) + 6:.0f}" y="{y + 15}">{row.lead():.2f}×</text>')
    parts.append(f'<path d="M{left + scale:.0f} {top - 6}V{height - 26}" stroke="black" stroke-dasharray="3 3"/>')
    parts.append(f'<text x="{left + scale:.0f}" y="{height - 10}" text-anchor="middle">equal</text>')
    return "\n".join([*parts, "</svg>\n"])


def go_benchmarks() -> str:
    """Returns the comparisons that Go's own benchmarks make."""
    command = [*ONE_CORE, "go", "test", "-run", "^$", "-bench", "Formula|Forward", "./bench", "./eval"]
    report = subprocess.check_output(command, cwd=ROOT, text=True)
    ratios = dict(re.findall(r"BenchmarkFormula/(\w+).* ([\d.]+) ratio", report))
    nanoseconds = dict(re.findall(r"BenchmarkForward/(\w+)\S*\s+\d+\s+([\d.]+) ns/op", report))
    ours, theirs = (float(nanoseconds[name]) / 1000 for name in ("nograd", "blas32"))
    lines = [
        ["`sympnet` written as formulas, against the built-in layer", f"{float(ratios['sympnet']):.2f}× the time"],
        ["A 256-64-4 tanh net written as formulas, against `dense` layers", f"{float(ratios['dense']):.2f}× the time"],
        ["`Network.Forward` of a 64-64-64-8 tanh policy on one input", f"{ours:.2f} µs"],
        ["The same through gonum's `blas32` and `math.Tanh`", f"{theirs:.2f} µs"],
    ]
    return table(["Measurement", "Result"], lines)


def write_idx(path: pathlib.Path, shape: list[int], values: bytes) -> None:
    unsigned_bytes = 0x08
    path.write_bytes(struct.pack(f">2xBB{len(shape)}I", unsigned_bytes, len(shape), *shape) + values)


def moves_table(binary: str, scratch: pathlib.Path) -> str:
    """Compares Metropolis steps that change all parameters with those that change one."""
    draws, samples = random.Random(0), 2048
    write_idx(scratch / "x.idx", [samples, 1, 28, 28], draws.randbytes(samples * 28 * 28))
    write_idx(scratch / "y.idx", [samples], bytes(draws.choices(range(10), k=samples)))

    def microseconds(model: str, steps: int, *flags: str) -> float:
        command = [*ONE_CORE, binary, "sample", str(model_file(model)), "--data", "x.idx", "--labels", "y.idx", *flags]
        command += f"--beta {samples} --prior-std 1 --chains 1 --warmup 0 --step 0.001 --thin 50 --steps {steps}".split()
        with tempfile.TemporaryDirectory() as out:
            subprocess.run([*command, "--out", out], cwd=scratch, check=True, capture_output=True)
            return 1e6 * float(json.loads(pathlib.Path(out, "summary.json").read_text(encoding="utf-8"))["seconds"]) / steps

    lines = []
    for model, steps in (("mlp-mnist", 2000), ("cnn-small", 200)):
        whole = min(microseconds(model, steps) for _ in range(3))
        single = min(microseconds(model, 10 * steps, "--coords", "1") for _ in range(3))
        lines.append([f"`{model}`", duration(whole), duration(single), f"{whole / single:.1f}×"])
    return table(["Model", "A step that moves all parameters", "A step that moves one", "Speed-up"], lines)


def sections(binary: str, scratch: pathlib.Path) -> dict[str, str]:
    """Also draws docs/pictures/performance.svg."""
    probe = scratch / "peak"
    subprocess.run(["cc", "-O2", "-march=native", "-ffp-contract=fast", HERE / "peak.c", "-o", probe], check=True)
    peaks, rows = [], []
    for model in SAMPLES:
        peaks.append(measure([*ONE_CORE, probe])[0])
        rows.append(compare(binary, model))
    (ROOT / "docs/pictures/performance.svg").write_text(chart(rows), encoding="utf-8")
    return {
        "peak": f"nograd used its `{rows[0].report['kernels']}` kernels. A core's measured peak is {max(peaks):.0f} GFLOP/s.\n",
        "speed": speed_table(rows, max(peaks)) + versions(*PEERS),
        "memory": memory_table(rows),
        "growth": growth_table(binary),
        "moves": moves_table(binary, scratch),
        "other": go_benchmarks(),
    }
