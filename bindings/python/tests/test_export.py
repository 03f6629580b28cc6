import json
import pathlib

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

import nograd

CASES = sorted(path.parent for path in (pathlib.Path(__file__).parents[3] / "testdata/cases").glob("*/output.npy"))


def exported(source, params, folder):
    source.export(params, folder / "model.onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    return onnxruntime.InferenceSession(folder / "model.onnx")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_onnx_runtime_gives_a_stored_cases_outputs(case, tmp_path):
    session = exported(nograd.Model(case / "model.yaml"), np.load(case / "params.npy")[0], tmp_path)
    want = np.load(case / "output.npy")
    got = session.run(None, {"input": np.load(case / "x.npy").astype("f4")})[0]
    np.testing.assert_allclose(got, want, 1e-3, 1e-3 * np.abs(want).max())


def test_a_policy_hands_on_its_state(tmp_path):
    layers = [{"type": "lstm", "out": 3}, {"type": "gru", "out": 2}]
    model = nograd.Model({"input": [2], "layers": layers, "simulator": {"steps": 2, "observe": "[t, 1]", "step": "loss = sum(out)"}})
    params, state = model.init(), np.zeros((5, model.state_size), "f4")
    session = exported(model, params, tmp_path)
    assert [port.name for port in session.get_inputs()] == ["input", "state"]
    for seen in np.random.default_rng(0).normal(size=(3, 5, 2)).astype("f4"):
        got, (actions, state) = session.run(None, {"input": seen, "state": state}), model.act(params, seen, state)
        np.testing.assert_allclose(np.hstack(got), np.hstack([actions, state]), atol=1e-6)


def test_a_problems_graph_takes_raw_columns(tmp_path):
    days = pd.date_range("2024-01-01", periods=40, freq="min")
    frame = pd.DataFrame({"town": ["a", "b"] * 20, "when": days, "area": np.linspace(40, 250, 40), "kind": ["low", "high"] * 20})
    model = {"input": [4], "layers": [{"type": "dense", "out": 2}], "loss": "cross-entropy"}
    problem = nograd.Problem(model, frame, target="kind", standardize=True)
    params = problem.model.init()
    session = exported(problem, params, tmp_path)
    metadata = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    assert metadata == {"inputs": ["town=a", "town=b", "when", "area"], "classes": ["high", "low"]}
    raw = np.column_stack([frame.town == "a", frame.town == "b", [day.timestamp() for day in days], frame.area])
    np.testing.assert_allclose(session.run(None, {"input": raw})[0], problem.predict(params, frame), atol=1e-5)


def test_a_problems_graph_takes_channels_last(tmp_path):
    x = np.random.default_rng(0).normal(5, 2, (6, 4, 3, 2)).astype("f4")
    model = {"input": [2, 4, 3], "layers": [{"type": "conv", "out": 1, "kernel": [4, 3]}, "flatten"], "loss": "mse"}
    problem = nograd.Problem(model, x, np.zeros(6), channels_last=True, standardize=True)
    params = problem.model.init()
    np.testing.assert_allclose(exported(problem, params, tmp_path).run(None, {"input": x})[0], problem.predict(params, x), atol=1e-5)
