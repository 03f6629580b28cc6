import datetime
import pickle

import numpy as np
import pandas as pd
import pytest

import nograd

LINE = {"input": "auto", "layers": [{"type": "dense", "out": 1}], "loss": "mse"}
CLASSES = {"input": "auto", "layers": [{"type": "dense", "out": 2}], "loss": "cross-entropy"}


def inputs_of(problem, frame):
    """Returns the inputs that a linear problem makes of a frame."""
    return np.hstack([problem.predict(v, frame) for v in np.eye(problem.model.size)[:-1]]).tolist()


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1"])
@pytest.mark.parametrize("wrap", [lambda x: x, pd.DataFrame, memoryview])
def test_a_problem_keeps_its_own_data(dtype, wrap):
    x, y = np.ones((2, 1), dtype), np.zeros(2, dtype)
    problem = nograd.Problem(LINE, wrap(x), wrap(y))
    x += 2
    y += 1
    assert problem.loss([1, 0], batch=[0, 1]) == pickle.loads(pickle.dumps(problem)).loss([1, 0]) == 1


@pytest.mark.parametrize(("mode", "copy", "shared"), [("r", True, True), ("r+", True, False), ("c", True, False), ("r+", False, True)])
def test_what_is_read_in_place(mode, copy, shared, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((4, 1), "f4"))
    view = np.load(tmp_path / "x.npy", mmap_mode=mode)[1:]
    view.flags.writeable = False
    problem = nograd.Problem(LINE, view, np.zeros(3), copy=copy)
    np.load(tmp_path / "x.npy", mmap_mode="r+")[:] = 3
    assert problem.loss([1, 0], batch=[0]) == (9 if shared else 1)


@pytest.mark.parametrize(
    ("column", "want"),
    [
        (["NA", "EU", "NA"], [[0, 1], [1, 0], [0, 1]]),
        (["007", "7", "007"], [[1, 0], [0, 1], [1, 0]]),
        (pd.Categorical([20, 10, 20]), [[0, 1], [1, 0], [0, 1]]),
        (pd.Categorical([20, None, 20]), [[1, 0], [0, 1], [1, 0]]),
        (pd.array(["u", None, "u"], "string"), [[1, 0], [0, 1], [1, 0]]),
        (pd.array([1, None, 4], "Int64"), [[1], [2.5], [4]]),
        (pd.array([True, None, False], "boolean"), [[1], [0.5], [0]]),
        (pd.Series([1, 2.5, None], dtype=object), [[1], [2.5], [1.75]]),
        (pd.to_datetime(["2024-01-02", None, "2024-01-05"]), [[0], [1.5], [3]]),
        (pd.date_range("2024-03-30", periods=3, freq="36h", tz="Europe/Berlin"), [[0], [1.5], [3]]),
        ([datetime.date(1500, 1, day) for day in (3, 2, 9)], [[0], [-1], [6]]),
        (pd.to_timedelta(["1 days", "12h", None]), [[1], [0.5], [0.75]]),
    ],
)
def test_a_frames_columns_keep_their_types(column, want):
    frame = pd.DataFrame({"y": column})
    assert inputs_of(nograd.Problem(LINE, frame, [1, 2, 3], missing="mean"), frame) == want


@pytest.mark.filterwarnings("ignore:the search did not improve")
def test_a_frame_with_separate_labels_goes_by_names():
    x = pd.DataFrame({2020: [1.0, 2.0], 0: [5.0, 7.0]})
    problem = nograd.Problem(LINE, x, x[0], test_x=x[[0, 2020]], test_y=x[0])
    assert inputs_of(problem, x[[0, 2020]]) == inputs_of(problem, x.to_numpy()) == [[1, 5], [2, 7]]
    assert nograd.search(problem, [0, 1, 0], evals=200).summary["test_loss"] == 0
    assert nograd.Problem(LINE, x, target=0).loss([0, 0]) == 37
    with pytest.raises(ValueError, match="another order"):
        nograd.Problem(LINE, x, x[0][::-1])


def test_separate_labels_may_be_classes_and_have_gaps():
    x, y = pd.DataFrame({"a": [-1, np.nan, 1, 2]}), pd.Series(["no", "no", "yes", None])
    problem = nograd.Problem(CLASSES, x, y, test_x=x, test_y=y.rename("other"), missing="drop")
    assert problem.samples == 2 and problem.loss([-9, 9, 0, 0]) < 1e-6
    np.testing.assert_equal(problem.predict([0, 1, 0, 0], x)[:, 1], x.a.to_numpy())


def test_float64_is_centred_before_it_is_rounded():
    times = 1.7e9 + np.arange(3.0)
    problem = nograd.Problem(LINE, times, np.zeros(3), standardize=True)
    np.testing.assert_allclose(problem.predict([1, 0], times[2:]), [[1.5**0.5]], 1e-6)
    with pytest.warns(nograd.NogradWarning, match="standardize"):
        nograd.Problem(LINE, times, np.zeros(3))
    with pytest.raises(ValueError, match="float32"):
        nograd.Problem(LINE, np.arange(3), times)


@pytest.mark.parametrize("wrap", [np.array, pd.DataFrame])
def test_a_series_may_have_gaps(wrap):
    model = {"simulator": {"steps": 3, "params": {"k": []}, "step": "loss = data[t] + k"}}
    assert nograd.Problem(model, wrap([[1], [np.nan], [4]]), series=True, missing="skip").loss([1]) == 7


def test_the_header_may_be_stated_as_advised(tmp_path):
    (tmp_path / "t.csv").write_text("0,1,2\n5,3,1\n")
    with pytest.raises(ValueError, match='header="yes"'):
        nograd.Problem(LINE, tmp_path / "t.csv", target=-1)
    assert [nograd.Problem(LINE, tmp_path / "t.csv", target=-1, header=h).samples for h in ("yes", True, "no", False)] == [1, 1, 2, 2]


def test_a_model_with_no_parameters_predicts():
    model = nograd.Model({"input": [2], "layers": [{"type": "formula", "code": "2 * x"}]})
    assert model.predict(model.init(), [[1, 2]]).tolist() == [[2, 4]]


def test_a_far_row_does_not_blur_the_others():
    times = 1.7e9 + np.arange(4.0)
    problem = nograd.Problem(LINE, times, np.arange(4.0), standardize=True)
    assert np.allclose(problem.predict([1, 0], np.r_[times, 0, 0, 0, 0, 0])[:4, 0], (times - times.mean()) / times.std())


def test_the_noise_of_float64_is_no_signal():
    steps = np.diff(np.linspace(1, 3, 21))
    problem = nograd.Problem(LINE, steps, steps, standardize=True)
    assert np.allclose(problem.predict([1, 0], steps.astype("f4")), 0, atol=1e-6)


@pytest.mark.filterwarnings("ignore:the search did not improve")
@pytest.mark.parametrize("file", ["x.csv", "x.npy"])
def test_a_held_out_frame_goes_with_a_file(file, tmp_path):
    x = pd.DataFrame({"a": [1.0, 2, 3], "b": [5.0, 3, 9]})
    x.to_csv(tmp_path / "x.csv", index=False)
    np.save(tmp_path / "x.npy", x.to_numpy())
    np.save(tmp_path / "y.npy", x.a.to_numpy())
    held_out = x[["b", "a"]] if file == "x.csv" else x
    problem = nograd.Problem(LINE, tmp_path / file, tmp_path / "y.npy", test_x=held_out, test_y=x.a)
    assert nograd.search(problem, [1, 0, 0], evals=64, sigma=1e-6).summary["test_loss"] < 1e-6


@pytest.mark.filterwarnings("ignore:the search did not improve")
@pytest.mark.parametrize("missing", [None, "mean"])
def test_missing_changes_no_other_argument(missing):
    x = pd.DataFrame({"a": [1.0, 2, 3], "b": [5.0, 3, 9]})
    assert nograd.Problem(LINE, x, x.b.to_numpy(), drop=-2, missing=missing).loss([1, 0]) == 0
    assert nograd.Problem(LINE, x, pd.to_timedelta(x.a, "D"), missing=missing).loss([1, 0, 0]) == 0
    assert nograd.Problem(LINE, x, x.a > 0, missing=missing).loss([0, 0, 1]) == 0
    pair = {**LINE, "layers": [{"type": "dense", "out": 2}]}
    y = x.rename(columns={"a": "u", "b": "v"})
    problem = nograd.Problem(pair, x, y, test_x=x, test_y=y[["v", "u"]], missing=missing)
    assert nograd.search(problem, [1, 0, 0, 1, 0, 0], evals=64, sigma=1e-6).summary["test_loss"] < 1e-6


def test_text_among_numbers_is_refused():
    with pytest.raises(ValueError, match="holds numbers and also '\\?'"):
        nograd.Problem(LINE, pd.DataFrame({"a": [1, 2, 3, "?"]}), np.zeros(4))
