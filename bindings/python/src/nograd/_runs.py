"""Searches and samplers, and their results."""

import functools
import math
import os
import pathlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._answers import answerer
from ._jobs import Reporter, finish, say
from ._library import Doubles, Floats, Handle, mask, split_sigma
from ._model import Model, Path, predict
from ._problem import Problem

Objective = Problem | Callable[[Doubles], Any]
Freeze = str | Sequence[str] | ArrayLike | None


class _Run:
    summary: dict[str, Any]
    """The fields of a run's summary.json."""
    folder: pathlib.Path | None
    """The run's folder, if it has one that lasts."""
    _arrays: tuple[str, ...]
    _of_function = False
    _problem: Problem | None = None

    def __init__(self, job: Handle, model: Model | None, lasts: bool) -> None:
        fields = job.describe()
        self._job, self._model, self._path, self.summary = job, model, fields.get("folder"), fields.get("summary", {})
        self._table, self._of_function = fields.get("table", False), fields.get("function", False)
        self.folder = pathlib.Path(fields["folder"]) if lasts else None

    def __getstate__(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in (*self._arrays, "summary", "folder", "_table", "_of_function")}
        return fields | {"_model": self.model, "_path": self.folder, "_job": None}

    @property
    def model(self) -> Model | None:
        """The model, or None for a function."""
        if self._model is None and self._path and not self._of_function:
            self._model = Model(os.path.join(self._path, "model.yaml"))
        return self._model

    @property
    def loss(self) -> float:
        """That of the best vector on all the training data, or the mean of the draws'."""
        return math.nan if self.summary.get("loss") is None else float(self.summary["loss"])

    def predict(self, x: ArrayLike | Path, **options: Any) -> Floats:
        """Returns the prediction for new inputs, which it prepares as the run did. Chains take `quantiles`, `with_noise` and `vote`."""
        if not self._path:
            raise ValueError("after pickling, only a run that has a folder predicts; give it `out`")
        return predict(self._job, x, {"run": None if self._job else self._path, **options}, None, self._table)


class Result(_Run):
    """The outcome of a search."""

    _arrays = ("best", "members", "metrics")

    @functools.cached_property
    def best(self) -> Floats | Doubles:
        """The best vector that the search found. That of a function is float64."""
        return self._job.array("best")

    @functools.cached_property
    def members(self) -> Floats | Doubles | None:
        """The vectors of a front or an archive, by rising loss, or None if the search has neither."""
        return self._job.array("members") if self.summary.get("members") else None

    @functools.cached_property
    def metrics(self) -> dict[str, Any]:
        """The loss and each metric, by name: an array with a value for each member, or else the best vector's number."""
        values = self._job.array("metrics")
        return dict(zip(self._job.describe()["metric_names"], values.T.copy() if values.ndim == 2 else values.tolist(), strict=True))

    def __repr__(self) -> str:
        return f"<nograd.Result: a loss of {self.loss:.6g} after {self.summary.get('evals', 0):,} evaluations>"


class Chains(_Run):
    """The outcome of a sampler."""

    _arrays = ("draws", "losses")

    @functools.cached_property
    def draws(self) -> Floats | Doubles:
        """Chains × draws × parameters. Those of a function are float64."""
        return self._job.array("draws")

    @functools.cached_property
    def losses(self) -> Doubles:
        """Chains × draws."""
        return self._job.array("losses")

    def __repr__(self) -> str:
        return f"<nograd.Chains: {self.summary.get('chains')} × {self.summary.get('draws', 0):,} draws, R-hat {self.summary.get('rhat')}>"

    def log_likelihood(self, problem: Problem | None = None) -> Floats:
        """Returns that of each training sample under a posterior, as chains × draws × samples.

        It needs the problem only if the run has been opened or unpickled, and its data was arrays.
        """
        problem = problem or self._problem
        if not self._path:
            raise ValueError("after pickling, only a run that has a folder gives its likelihood; give it `out`")
        job = Handle.make("predict", problem._handle if problem else None, {"run": self._path, "log_likelihood": True}, {})
        finish(job)
        return job.array("outputs")

    def to_arviz(self, log_likelihood: bool | None = None) -> Any:
        """Returns the draws for ArviZ, with a variable for each tensor, or `params` for a function, and the loss in `sample_stats`.

        A posterior also gets the group `log_likelihood`, for `az.loo`. By default that is left out if its data is not at hand, or it would take over 1 GiB.
        """
        import arviz

        draws, posterior = self.draws, {"params": self.draws}
        if self.model:
            if draws.shape[-1] != self.model.size:  # A trajectory's draw is several vectors.
                draws = draws.reshape(*draws.shape[:2], -1, self.model.size)
            posterior = {name: draws[..., t.slice].reshape(draws.shape[:-1] + t.shape) for name, t in self.model.tensors.items()}
        groups = {"posterior": posterior, "sample_stats": {"loss": self.losses}}
        if log_likelihood is None:
            samples = self._problem._handle.describe()["samples"] if self._problem and self.summary.get("posterior") else math.inf
            log_likelihood = 4 * self.losses.size * samples <= 2**30
        if log_likelihood:
            groups["log_likelihood"] = {"y": self.log_likelihood()}
        return arviz.from_dict(**groups) if arviz.__version__.startswith("0.") else arviz.from_dict(groups)


def _answerer(objective: Objective | None, vectorized: bool, executor: Executor | None) -> Callable[[Doubles], Any] | None:
    """Returns what gives a population's losses, or None if the library computes those itself."""
    if objective is None or isinstance(objective, Problem):
        if executor is not None:
            raise ValueError("`executor` is for a function; a problem has its own `workers`")
        return None
    return answerer(objective, vectorized, executor)


def _freezing(freeze: Freeze, model: Model | None) -> tuple[Any, Any]:
    """Returns names for the library, or else a mask."""
    names: Any = [freeze] if isinstance(freeze, str) else freeze
    if names is None or not len(names):
        return None, None
    if not all(isinstance(name, str) for name in names):
        if np.asarray(names).dtype != bool:
            raise ValueError("freeze holds numbers; expected names, or True or False for each parameter")
        return None, names
    if not model or not model._layout:
        return list(names), None
    frozen = np.zeros(model.size, bool)
    for name in names:
        within = [t for full, t in model.tensors.items() if (full + ".").startswith(name + ".")]
        if not within:
            raise ValueError(f"freeze names {name!r}, which is no module or parameter of {', '.join(model.tensors)}")
        for tensor in within:
            frozen[tensor.slice] = True
    return None, frozen


def _ranges(descriptors: Mapping[str, tuple[float, float]] | None) -> list[str] | None:
    """Spells descriptors as the command does."""
    if descriptors is None:
        return None
    try:
        return [f"{name}={float(low)}:{float(high)}" for name, (low, high) in descriptors.items()]
    except (AttributeError, TypeError, ValueError):
        raise ValueError(f'`descriptors` is {descriptors!r:.60}; expected a range for each metric, as in {{"x": (-10, 10)}}') from None


def _run(
    kind: str,
    objective: Objective,
    options: Mapping[str, Any],
    arrays: Mapping[str, Any],
    freeze: Freeze,
    answer: Callable[[Doubles], Any] | None,
    progress: Reporter,
) -> tuple[Handle, Model | None, bool]:
    parent, model = (objective._handle, objective.model) if isinstance(objective, Problem) else (None, None)
    if parent is None and answer is None:
        raise TypeError("the objective is None; expected a Problem, or a function of a vector")
    names, frozen = _freezing(freeze, model)
    job = Handle.make(kind, parent, {**options, "freeze": names, "float64": True}, {**arrays, "frozen": frozen})
    finish(job, answer, progress)
    say(job.describe()["notes"], 4)
    return job, model, bool(options.get("out"))


def search(
    objective: Objective,
    start: ArrayLike | None = None,
    *,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    integer: ArrayLike | None = None,
    freeze: Freeze = None,
    constraints: str | Sequence[str] | None = None,
    objectives: Sequence[str] | None = None,
    descriptors: Mapping[str, tuple[float, float]] | None = None,
    vectorized: bool = False,
    executor: Executor | None = None,
    progress: Reporter = None,
    **options: Any,
) -> Result:
    """Minimises a problem's loss, or any function of a float64 vector. If `vectorized`, that takes a matrix and gives a loss for each row.

    A bound is a number or a vector. With no `sigma`, each parameter's first steps follow from its bounds, or else from
    the size of its start. A `sigma` is a number or a vector, in the parameters' own units.
    `integer` is True, or a mask, for parameters that take whole numbers only.

    A function may return a dict of "loss" and its metrics. `constraints` name those that must be at most 0.
    With `objectives` the result's `members` are a front. With `descriptors`, which map names to ranges, they are an archive.

    An `executor` calls a slow function on its threads or processes, and changes no bit of the result.
    The options are the flags of `nograd search`: `algo`, `evals`, `time`, `population`, `sigma`, `lr`, `batch`, `seed`,
    `out` and so on. `progress` is a function of a `Progress`, or says whether to draw a bar; by default a terminal or a notebook has one.
    """
    arrays = {"start": start, "lower": lower, "upper": upper, "sigma": split_sigma(options), "integer": mask("integer", integer)}
    options |= {"constraints": constraints, "objectives": objectives, "descriptors": _ranges(descriptors)}
    return Result(*_run("search", objective, options, arrays, freeze, _answerer(objective, vectorized, executor), progress))


def sample(
    objective: Objective,
    start: ArrayLike | None = None,
    *,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    freeze: Freeze = None,
    vectorized: bool = False,
    executor: Executor | None = None,
    progress: Reporter = None,
    **options: Any,
) -> Chains:
    """Draws vectors from a problem's posterior, or with a density proportional to exp(−f) for a function f, until the chains have mixed.

    `start` is one vector, or one for each chain. With `beta`, a problem's density is exp(−beta · loss) times any prior.
    The options are the flags of `nograd sample`: `noise`, `beta`, `abc`, `prior_std`, `algo`, `chains`, `steps`,
    `warmup`, `thin`, `seed`, `out` and so on. The rest is as for `search`.
    """
    arrays = {"start": start, "lower": lower, "upper": upper, "integer": options.pop("integer", None)}  # which the library refuses
    chains = Chains(*_run("sample", objective, options, arrays, freeze, _answerer(objective, vectorized, executor), progress))
    chains._problem = objective if isinstance(objective, Problem) else None
    return chains


def _outcome(job: Handle, model: Model | None) -> Result | Chains:
    say(job.describe()["notes"], 4)
    return (Result if job.text("kind") == "search" else Chains)(job, model, True)


def resume(
    folder: Path,
    problem: Objective | None = None,
    *,
    vectorized: bool = False,
    executor: Executor | None = None,
    progress: Reporter = None,
    **options: Any,
) -> Result | Chains:
    """Goes on with a run, or extends it to more `evals` or `steps`. It needs the same problem again if its data was arrays.

    A function's run needs the same function, with `vectorized` as before.
    """
    answer = _answerer(problem, vectorized, executor)
    parent, model = (problem._handle, problem.model) if isinstance(problem, Problem) else (None, None)
    job = Handle.make("resume", parent, {"run": folder, "function": answer is not None, "float64": True, **options}, {})
    finish(job, answer, progress)
    outcome = _outcome(job, model)
    outcome._problem = problem if isinstance(problem, Problem) else None
    return outcome


def open_run(folder: Path, model: Model | None = None) -> Result | Chains:
    """Reads a run's folder. With a model from `from_torch`, its vectors are in that one's order."""
    return _outcome(Handle.make("open", model._handle if model else None, {"run": folder}, {}), model)
