import concurrent.futures
import gc
import importlib.metadata
import itertools
import multiprocessing
import os
import pathlib
import pickle
import shutil
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest

import nograd

ROOT = pathlib.Path(__file__).parents[3]
CNN = ROOT / "testdata/cases/cnn-small"
LINE = {"input": [1], "layers": [{"type": "dense", "out": 1}], "loss": "mse"}


@pytest.fixture
def line():
    return nograd.Problem(LINE, [0, 1], [1, 3])


def test_losses_and_outputs_are_pytorchs():
    x, y, params, want, outputs = (np.load(CNN / f"{name}.npy") for name in ("x", "y", "params", "loss", "output"))
    problem = nograd.Problem(CNN / "model.yaml", x.copy(), y)
    gc.collect()
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        np.testing.assert_allclose(list(threads.map(problem, [*params] * 20)), [*want] * 20, 1e-5)
    np.testing.assert_allclose(problem.losses(np.asfortranarray(params, "f8")[::-1]), want[::-1], 1e-5)
    np.testing.assert_allclose(problem.model.predict(params[0], x), outputs, atol=2e-4)
    np.testing.assert_allclose(problem.model.act(params[0], x), outputs, atol=2e-4)


def test_arrays_of_any_kind(line):
    frozen = np.zeros(2, "f4")
    frozen.flags.writeable = False
    for zeros in (frozen, [0, 0], np.zeros(4, "f4")[::2], np.zeros(2, ">f4"), np.zeros(2, bool)):
        assert line(zeros) == 5
    assert line([0, 0], batch=range(1, 2)) == 9
    assert line.losses(np.zeros((0, 2))).shape == (0,)
    assert line.model.act([[2, 1], [0, 5]], [[3], [4]]).tolist() == [[7], [5]]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda p: p.loss([1]), "has 1 parameters; expected 2"),
        (lambda p: p.loss([[1, 2]]), r"\(1, 2\)"),
        (lambda p: p.loss([1j, 2]), "1j.*expected real"),
        (lambda p: p.loss([1, 2], batch=[2]), "expected 0 to 1"),
        (lambda p: p.loss([1, 2], batch=[True, False]), "whole numbers"),
        (lambda p: p.model.act(np.zeros((3, 2)), np.zeros((2, 1))), "3 vectors and 2 inputs"),
        (lambda p: nograd.Problem(p.model, [0, np.nan], [1, 2]), "sample 1 has NaN"),
        (lambda p: nograd.Problem(p.model, [0, 1], [1, 2, 3]), "3 samples"),
        (lambda p: nograd.search(p, evls=5), 'did you mean "evals"'),
        (lambda p: nograd.search(p, evals=-1), "`evals` is -1; expected a whole number of at least 1"),
        (lambda p: nograd.search(p, evals=0), "at least 1"),
        (lambda p: nograd.search(p, time=np.inf), "`time` is inf"),
        (lambda p: nograd.search(p, 0), r"start has the shape \[\]"),
        (lambda p: nograd.search(abs, [0, 0]), "expected one number"),
        (lambda p: nograd.Problem(p.model, ["a", "b"], [1, 2]), "holds .*'a'"),
        (lambda p: nograd.Strategy("snes", [0, 0], freeze=[0, 1]), "no mask"),
        (lambda p: nograd.Strategy("snes", [0], population=4).tell([1, 2, 3, None]), "None"),
        (lambda p: nograd.Strategy("openes", np.zeros(10**7), population=10**6).ask(), "of memory"),
        (lambda p: nograd.search(sum), "`start`"),
        (lambda p: nograd.search(sum, [0], batch=5), "no samples"),
        (lambda p: nograd.search(sum, [0], workers=2), "`workers` is for a model"),
        (lambda p: nograd.search(p, executor=concurrent.futures.Executor()), "is for a function"),
        (lambda p: nograd.search(sum, [0], vectorized=True, executor=concurrent.futures.Executor()), "no `vectorized`"),
        (lambda p: nograd.sample(p, posterior=True, beta=2), "`posterior` sets `beta`"),
        (lambda p: nograd.Strategy("snes", [0], population=4).tell([1]), "1 losses; expected 4"),
        (lambda p: nograd.Strategy("nodes", [0]), "layers"),
    ],
)
def test_mistakes_are_value_errors(line, call, words):
    with pytest.raises(ValueError, match=words):
        call(line)


def test_a_search_is_the_commands(tmp_path):
    houses = ROOT / "examples/houses"
    problem = nograd.Problem(houses / "model.yaml", houses / "sales.csv", target="price", drop="id", missing="mean", standardize=True)
    result = nograd.search(problem, out=tmp_path / "ours")
    flags = ["--data", houses / "sales.csv", "--target=price", "--drop=id", "--missing=mean", "--standardize", "--out", tmp_path / "theirs"]
    subprocess.run([pathlib.Path(sys.executable).with_name("nograd"), "search", houses / "model.yaml", *flags], check=True)
    assert np.array_equal(result.best, nograd.open_run(tmp_path / "theirs").best)
    assert abs(result.predict(houses / "offers.csv")[0, 0] - 485_200) < 20_000
    assert nograd.resume(tmp_path / "ours", evals=110_000).summary["evals"] > 100_000


def test_a_frame_goes_by_its_columns_names():
    frame = pd.DataFrame({"kind": ["a", "b"] * 10, "size": 100 + np.arange(20.0) ** 2})
    frame["price"] = 2 * frame["size"] + 50 * (frame["kind"] == "b")
    problem = nograd.Problem({**LINE, "input": "auto"}, frame, target="price", standardize=True)
    result, new = nograd.search(problem, algo="cmaes"), frame[["size", "kind"]]
    np.testing.assert_allclose(result.predict(new)[:, 0], frame["price"], 1e-3)
    assert np.array_equal(problem.predict(result.best, new), result.predict(new))


@pytest.mark.filterwarnings("ignore::nograd.NogradWarning")
def test_a_result_is_not_that_of_a_later_run(line, tmp_path):
    first = nograd.search(line, algo="snes", evals=50, out=tmp_path)
    assert nograd.resume(tmp_path, line, evals=5000).loss < first.loss == line(first.best)
    with pytest.raises(ValueError, match="open the run again"):
        first.predict([0])


def test_constraints_and_warnings(line):
    assert nograd.search(line, [0, 1], algo="cmaes", upper=1.5, freeze="dense1.bias").best.tolist() == pytest.approx([1.5, 1], abs=1e-3)
    with pytest.warns(nograd.NogradWarning, match="did not improve"):
        nograd.search(line, [2, 1], evals=100)
    with pytest.raises(RuntimeError, match="NaN"):
        nograd.search(lambda v: np.nan, [0])
    with pytest.raises(ZeroDivisionError):
        nograd.sample(lambda v: 1 // 0, [0])


@pytest.mark.filterwarnings("ignore::nograd.NogradWarning")
@pytest.mark.parametrize(
    ("run", "options", "field"), [(nograd.search, {"evals": 300}, "best"), (nograd.sample, {"warmup": 20, "steps": 50}, "draws")]
)
def test_a_functions_run_survives_its_exception_and_any_executor(run, options, field, tmp_path):
    calls, start = itertools.count(), np.ones(3)
    want = getattr(run(np.linalg.norm, start, **options), field)
    with pytest.raises(ZeroDivisionError):
        run(lambda v: np.linalg.norm(v) + 0 // (next(calls) - 150), start, out=tmp_path, **options)
    with pytest.raises(ValueError, match="is the run of a function"):
        nograd.resume(tmp_path)
    with concurrent.futures.ThreadPoolExecutor(3) as threads:
        resumed = nograd.resume(tmp_path, np.linalg.norm, executor=threads)
    with concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        shared = run(np.linalg.norm, start, executor=processes, **options)
    for result in (resumed, shared, nograd.open_run(tmp_path), pickle.loads(pickle.dumps(resumed))):
        assert np.array_equal(getattr(result, field), want)
        assert result.model is None


@pytest.mark.filterwarnings("ignore:judging by the loss")
def test_a_wrappers_defaults_pass_through(line):
    assert nograd.sample(np.linalg.norm, [1.0], posterior=False, minibatch=False, algo="demc", steps=10, warmup=10).draws.size
    assert nograd.search(np.linalg.norm, [1.0, 2.0], evals=sys.maxsize, time=0.05).loss < 1
    with pytest.raises(ValueError, match="`out` is false; expected text"):
        nograd.search(line, out=False)
    with pytest.raises(RuntimeError, match="^stopped after"):
        nograd.search(lambda v: np.nan, [1.0])


def test_a_functions_run_that_cannot_be_saved_says_so(tmp_path):
    def vandal(v):
        shutil.rmtree(tmp_path / "run")
        raise KeyError

    with pytest.warns(nograd.NogradWarning, match="was removed"), pytest.raises(KeyError):
        nograd.search(vandal, [1.0], out=tmp_path / "run")


def test_a_functions_run_resumes_with_no_device(tmp_path):
    nograd.search(np.linalg.norm, [1.0], evals=50, out=tmp_path / "run")
    with pytest.raises(ValueError, match="`workers` is for a model"):
        nograd.resume(tmp_path / "run", np.linalg.norm, workers=3)


def test_the_version_is_the_packages():
    assert nograd.version() == importlib.metadata.version("nograd")


def test_a_temporary_folder_goes_with_its_result(line):
    result = nograd.search(line, algo="cmaes")
    path = result._path
    assert os.path.exists(path)
    del result
    assert not os.path.exists(path)


def test_a_simulator_takes_a_seed():
    problem = nograd.Problem(ROOT / "examples/simulators/pendulum.yaml", episodes=4)
    theta = problem.model.init()
    assert problem(theta) == problem(theta, seed=1) == problem.losses([theta])[0] != problem(theta, seed=2)


def test_a_posterior_has_its_closed_form(line):
    chains = nograd.sample(line, posterior=True, noise=0.5, prior_std=100, steps=20_000)
    bias = chains.to_arviz().posterior["dense1.bias"]
    assert (float(bias.mean()), float(bias.std())) == pytest.approx((1, 0.5), abs=0.03)
    assert chains.losses[3, 7] == line(chains.draws[3, 7])


@pytest.fixture
def ctrl_c():
    """A job that a script starts in the background inherits SIGINT as ignored, and Python then sets no handler."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("ctrl_c")
@pytest.mark.parametrize("kind", ["search", "function", "losses"])
def test_ctrl_c_ends_a_long_call(kind, line, tmp_path):
    wide = nograd.Problem({**LINE, "layers": [{"type": "dense", "out": 2000, "act": "sin"}, *LINE["layers"]]}, *np.ones((2, 10**6), "f4"))
    calls = {
        "search": lambda: nograd.search(line, time=1000, algo="ga", batch=1, out=tmp_path),
        "function": lambda: nograd.sample(lambda x: x @ x, [0], steps=10**8, thin=10**7),
        "losses": lambda: wide.losses(np.ones((1000, wide.model.size))),
    }
    threading.Timer(0.7, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        calls[kind]()
    if kind == "search":
        assert nograd.resume(tmp_path, line, time=0.1).loss < 1


def test_progress_is_reported(line, capsys):
    seen = []
    nograd.search(line, time=1, algo="ga", batch=1, progress=seen.append)
    assert 0 < seen[0].share <= seen[-1].share <= 1
    nograd.search(line, time=1, algo="ga", batch=1, progress=True)
    assert "evaluations" in capsys.readouterr().err


def test_pickling(line):
    strategy = nograd.Strategy("cmaes", [0, 0])
    strategy.tell(line.losses(strategy.ask()))
    problem, twin, result = pickle.loads(pickle.dumps((line, strategy, nograd.search(line, algo="cmaes"))))
    assert problem([0, 0]) == 5
    assert np.array_equal(twin.ask(), strategy.ask())
    assert result.best.tolist() == pytest.approx([2, 1], abs=1e-3)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_fork_raises_and_does_not_hang(line):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for function, argument in ((line, [0, 0]), (line.loss, [0, 0]), (nograd.Model, LINE)):
            with pytest.raises(RuntimeError, match="spawn"):
                pool.apply_async(function, [argument]).get(10)


def test_act_hands_on_a_state():
    mean = {"type": "formula", "name": "mean", "code": "(x + input) / 2"}
    model = nograd.Model({"input": [1], "layers": [{"type": "memory", "shape": [1], "next": "mean"}, mean]})
    first, state = model.act([], [[8], [4]], state=None)
    second, after = model.act([], [[0], [6]], state=state)
    assert [a.tolist() for a in (first, state, second, after)] == [[[4], [2]], [[4], [2]], [[2], [4]], [[2], [4]]]
    assert model.act([], [2], [4])[0] == 3
    with pytest.raises(ValueError, match="`state`"):
        model.act([], [[8]])
