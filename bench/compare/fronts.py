"""Prints a table of the tutorial's trade-off, found by nograd and by pymoo. run.py calls it."""

import pathlib
from typing import Any

import nograd
import numpy as np
from page import duration, table, timed, versions
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.indicators.hv import HV
from pymoo.optimize import minimize

MODEL = pathlib.Path(__file__).resolve().parents[2] / "examples/designs/beam.yaml"
Array = Any


class Beam(Problem):  # type: ignore[misc]
    """The same model, for pymoo."""

    def _evaluate(self, x: Array, out: dict[str, Array], *_: object, **__: object) -> None:
        width, height, wall = x.T
        inertia = (width * height**3 - (width - 2 * wall) * (height - 2 * wall) ** 3) / 12
        mass = 7850 * 2 * (width * height - (width - 2 * wall) * (height - 2 * wall))
        out["F"] = np.column_stack([mass, 1000 * 5000 * 2**3 / (3 * 210e9 * inertia)])
        out["G"] = np.column_stack([5000 * height / inertia / 200e6 - 1, np.maximum(width, height) / wall / 40 - 1])


def main() -> None:
    evals, worst = 25_000, np.array([160, 25])  # kg and mm, just beyond the front's ends

    def ours() -> Array:
        problem = nograd.Problem(MODEL, episodes=1)
        found = nograd.search(problem, constraints=["stress", "buckling"], objectives=["loss", "sag"], evals=evals, progress=False)
        return np.column_stack([found.metrics["loss"], found.metrics["sag"]])

    def theirs() -> Array:
        beam = Beam(n_var=3, n_obj=2, n_ieq_constr=2, xl=np.array([0.02, 0.02, 0.002]), xu=np.array([0.2, 0.3, 0.01]))
        return minimize(beam, NSGA2(100), ("n_eval", evals), seed=1).F

    runs = {"nograd": timed(ours), "pymoo's NSGA-II, vectorized": timed(theirs)}
    lines = [[tool, duration(1e6 * seconds), f"{HV(ref_point=worst)(points):,.0f}"] for tool, (seconds, points) in runs.items()]
    print(table(["Tool", "Time", "Hypervolume"], lines) + versions("pymoo"), end="")


if __name__ == "__main__":
    main()
