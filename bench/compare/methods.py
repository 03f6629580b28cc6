"""Prints a table of each method's own time for an evaluation: a search's time, less that of its function. run.py calls it."""

import time
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

import cma
import nograd
import numpy as np
from numpy.typing import NDArray
from page import table, versions
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

Rows: TypeAlias = NDArray[np.float64]
DIM = 20
START, WEIGHTS, WHOLE = np.full(DIM, 0.3), np.logspace(0, 4, DIM), np.arange(DIM) % 2 == 0


class Timed:
    """A function of a matrix, which counts its rows and its time."""

    def __init__(self, function: Callable[[Rows], Any]) -> None:
        self.function, self.rows, self.seconds = function, 0, 0.0

    def __call__(self, rows: Rows) -> Any:
        began = time.perf_counter()
        values = self.function(rows)
        self.rows += len(rows)
        self.seconds += time.perf_counter() - began
        return values


def constrained(x: Rows) -> dict[str, Rows]:
    return {"loss": x**2 @ WEIGHTS, "a": 1 - x[:, 0], "b": 1 - x[:, 1], "c": 1 - x[:, 2]}


def zdt1(x: Rows) -> dict[str, Rows]:
    g = 1 + 9 * x[:, 1:].mean(1)
    return {"a": x[:, 0], "b": g - np.sqrt(g * x[:, 0])}


def halves(x: Rows) -> dict[str, Rows]:
    return {"loss": ((x - 2) ** 2).sum(1), "a": x[:, ::2].sum(1), "b": x[:, 1::2].sum(1)}


def ellipsoid(x: Rows) -> Any:
    return (x - 3) ** 2 @ WEIGHTS


def ours(**options: Any) -> Callable[[Timed], object]:
    return lambda f: nograd.search(f, START, vectorized=True, progress=False, **options)


def pycma_lagrangian(f: Timed) -> None:
    latest: dict[str, Rows] = {}

    def loss(x: Rows) -> float:
        latest.update(f(x[None]))
        return float(latest["loss"][0])

    merit = cma.ConstrainedFitnessAL(loss, lambda x: 1 - x[:3], logging=0)
    strategy = cma.CMAEvolutionStrategy(START, 0.3, {"verbose": -9, "maxfevals": 6000, "seed": 1})
    strategy.optimize(merit, callback=merit.update)


def pycma_integers(f: Timed) -> None:
    options = {"verbose": -9, "maxfevals": 6000, "seed": 1, "integer_variables": list(np.flatnonzero(WHOLE))}
    strategy = cma.CMAEvolutionStrategy(START, 1, options)
    while not strategy.stop():
        members = strategy.ask()
        strategy.tell(members, list(f(np.array(members))))


def pymoo_front(f: Timed) -> None:
    class Front(Problem):  # type: ignore[misc]
        def _evaluate(self, x: Rows, out: dict[str, Rows], *_: object, **__: object) -> None:
            out["F"] = np.column_stack(list(f(x).values()))

    minimize(Front(n_var=DIM, n_obj=2, xl=0, xu=1), NSGA2(100), ("n_eval", 25_000), seed=1, copy_algorithm=False)


def own_time(function: Callable[[Rows], Any], search: Callable[[Timed], object]) -> float:
    """Returns the least of five runs, in microseconds."""
    times = []
    for _ in range(5):
        timed, began = Timed(function), time.perf_counter()
        search(timed)
        times.append(1e6 * (time.perf_counter() - began - timed.seconds) / timed.rows)
    return min(times)


def main() -> None:
    warnings.simplefilter("ignore")
    lines = []
    for name, function, own, peer_name, peer in (
        ("Constraints", constrained, ours(constraints=["a", "b", "c"], evals=30_000), "pycma", pycma_lagrangian),
        ("Objectives", zdt1, ours(objectives=["a", "b"], lower=0, upper=1, evals=25_000), "pymoo", pymoo_front),
        ("Descriptors", halves, ours(descriptors=dict.fromkeys("ab", (-50, 50)), cells=50), "", None),
        ("Integers", ellipsoid, ours(integer=WHOLE, evals=30_000), "pycma", pycma_integers),
    ):
        beside = f"{peer_name}: {own_time(function, peer):.0f} µs" if peer else "Not measured"
        lines.append([name, f"{own_time(function, own):.1f} µs", beside])
    print(table(["Kind of search", "nograd", "The usual tool"], lines) + versions("cma", "pymoo"), end="")


if __name__ == "__main__":
    main()
