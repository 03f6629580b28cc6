import pickle

import numpy as np
import pandas as pd
import pytest

import nograd


def pair(v):
    return {"near": v @ v, "far": (v - 2) @ (v - 2)}


def test_a_front_lies_between_its_objectives_minima(tmp_path):
    found = nograd.search(pair, [5, -3], objectives=["near", "far"], population=20, evals=8000, out=tmp_path)
    assert found.members.shape == (20, 2) and np.array_equal(found.best, found.members[0])
    assert np.allclose(np.sqrt(found.metrics["near"]) + np.sqrt(found.metrics["far"]), 8**0.5, atol=0.05)
    table = pd.read_csv(tmp_path / "members.csv", float_precision="round_trip")
    assert list(table.loss) == list(table.near) == [pair(v)["near"] for v in found.members]
    assert np.array_equal(pickle.loads(pickle.dumps(nograd.open_run(tmp_path))).members, found.members)


def test_a_search_goes_on_after_an_exception_with_the_same_bits(tmp_path):
    calls = iter(range(700))
    options = {"descriptors": {"far": (0, 9)}, "cells": 9, "evals": 2000}
    with pytest.raises(RuntimeError):
        nograd.search(lambda v: (fail() if next(calls, None) is None else {"loss": v[0]} | pair(v)), [1, 1], out=tmp_path, **options)
    whole = nograd.search(lambda v: {"loss": v[0]} | pair(v), [1, 1], **options)
    assert np.array_equal(nograd.resume(tmp_path, lambda v: {"loss": v[0]} | pair(v)).members, whole.members)


def fail():
    raise RuntimeError


def test_a_plain_search_reports_metrics_and_takes_a_bare_nan(tmp_path):
    reused = {}

    def function(v):
        reused.update(loss=(v[0] - 1) ** 2, twice=2 * v[0])
        return np.nan if v[0] > 3.1 else reused

    found = nograd.search(function, [3], out=tmp_path)
    assert found.members is None and found.metrics == pytest.approx({"loss": 0, "twice": 2}, abs=1e-6)
    assert pd.read_csv(tmp_path / "history.csv").metric_twice.iloc[-1] == pytest.approx(2)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (pair, {}, 'expected "loss"'),
        (pair, {"objectives": ["near", "fra"]}, 'did you mean "far"'),
        (np.sum, {"constraints": ["stress"]}, "there are no metrics"),
        (lambda v: {"loss": v[0], "high": 1 + v[0] ** 2}, {"constraints": "high", "evals": 500}, "high is 1"),
        (lambda v: {"loss": 0, "=cmd()": 1}, {}, "a metric is named"),
        (pair, {"descriptors": ["near"]}, "a range for each"),
        (np.sum, {"integer": [0]}, "no mask"),
        (np.sum, {"integer": True, "lower": 0.2, "upper": 0.8}, "no whole number"),
    ],
)
def test_refusals(function, options, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        nograd.search(function, [0.5], **options)


def test_a_sampler_refuses_an_integer():
    with pytest.raises(ValueError, match=r"params\[1\] is an `integer`"):
        nograd.sample(np.sum, [0, 0], integer=[False, True])


@pytest.mark.parametrize("goal", [{"constraints": ["g"]}, {"objectives": ["loss", "g"]}, {"descriptors": {"g": (-1, 1)}, "cells": 4}])
def test_a_function_may_fail_at_its_start(goal):
    def function(x):
        return np.nan if x[0] < 0.1 else {"loss": x @ x, "g": 1 - x.sum()}

    assert nograd.search(function, np.zeros(2), evals=3000, **goal).best[0] >= 0.1
    with pytest.raises(RuntimeError, match="NaN"):
        nograd.search(lambda x: np.nan, np.zeros(2), evals=3000, **goal)


def test_one_flag_makes_all_parameters_whole():
    assert nograd.search(lambda x: ((x - 2.3) ** 2).sum(), np.ones(2), integer=True).best.tolist() == [2, 2]
