"""Timing, and Markdown for docs/performance.md."""

import importlib.metadata
import pathlib
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
TITLES = {"torch": "PyTorch", "onnxruntime": "ONNX Runtime", "jax": "JAX", "scipy": "SciPy", "cma": "pycma", "numpyro": "NumPyro"}


def timed(job: Callable[[], T]) -> tuple[float, T]:
    """Returns the seconds of the fastest of three runs, and its result. So no peer pays for compiling."""
    runs = []
    for _ in range(3):
        began = time.perf_counter()
        result = job()
        runs.append((time.perf_counter() - began, result))
    return min(runs, key=lambda run: run[0])


def versions(*packages: str) -> str:
    """Returns a paragraph to follow a table."""
    return f"\nMeasured beside {', '.join(f'{TITLES.get(name, name)} {importlib.metadata.version(name)}' for name in packages)}.\n"


def duration(microseconds: float) -> str:
    if microseconds < 1e3:
        return f"{microseconds:.0f} µs"
    if microseconds < 1e6:
        return f"{microseconds / 1e3:.3g} ms"
    return f"{microseconds / 1e6:.3g} s"


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])


def rewrite(page: pathlib.Path, sections: dict[str, str]) -> None:
    """Replaces the text between each comment <!-- NAME --> and the next <!-- end -->."""
    text = page.read_text(encoding="utf-8")
    for name, body in sections.items():
        before, opening, rest = text.partition(f"<!-- {name} -->\n")
        text = before + opening + body + rest[rest.index("<!-- end -->") :]
    page.write_text(text, encoding="utf-8")
