import functools
from ctypes import c_double, c_uint64
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._data import split, take
from ._jobs import finish, say
from ._library import Doubles, Floats, Handle, address, c, check, fail, numbers, plain, unpickle
from ._model import Model, ModelSource, Path, export, naming, predict

_FLOAT32 = np.dtype("f4")
_LONG = 2e9  # multiply-adds, past which a call goes to the background so that Ctrl-C can end it

Data = ArrayLike | Path | None


def _indices(batch: ArrayLike | None) -> NDArray[np.int64] | None:
    if batch is None:
        return None
    given = numbers(batch)
    if np.asarray(batch).dtype.kind not in "iu" or given.ndim != 1 or not given.size:
        raise ValueError("the batch is no list of samples; expected one or more whole numbers")
    return numbers(given, "i8")


class Problem:
    """A model with its data: a function from a vector to its loss. Threads may share it.

    The data is arrays, samples first, or files, or a frame with a `y` or a `target`. Arrays are copied, but for a read-only
    memory map. With `copy=False`, any array of float32 or uint8 in C order is read in place, and must not change afterwards.
    A simulator has no `y`, and may have no `x`. The options are the command's flags for data and for compute,
    such as `target`, `standardize`, `holdout`, `episodes`, `seed`, `workers` and `device`.
    """

    model: Model
    samples: int
    """The number of samples for training."""

    def __init__(
        self,
        model: Model | ModelSource,
        x: Data = None,
        y: Data = None,
        *,
        test_x: Data = None,
        test_y: Data = None,
        copy: bool = True,
        **options: Any,
    ) -> None:
        taken = take(x, y, test_x, test_y, plain(options), copy)
        self._recipe = functools.partial(Problem, copy=False, **taken)  # What is unpickled is a copy already.
        options, arrays = split(taken)
        if isinstance(model, Model):
            self._handle, self.model = Handle.make("problem", model._handle, options, arrays), model
        else:
            self._handle = Handle.make("problem", None, options | naming(model), arrays)
            self.model = Model._restore(self._handle.text("text"))
        fields = self._handle.describe()
        self.samples, self._work, self._table = fields["samples"], fields["work"], fields["table"]
        self._seed = 1 if options.get("seed") is None else int(options["seed"])
        self._number, self._quick = self._handle.number, self.samples * self._work < _LONG
        say(fields["notes"])

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle, (self._recipe, self.model)

    def __repr__(self) -> str:
        return f"<nograd.Problem of {self.samples:,} samples, {self.model.size:,} parameters>"

    def loss(self, params: ArrayLike, *, batch: ArrayLike | None = None, seed: int | None = None) -> float:
        """Returns one vector's loss, on the samples that `batch` lists, or on all. The seed is for a simulator's random draws."""
        if type(params) is not np.ndarray or params.dtype is not _FLOAT32 or not params.flags.carray:
            params = numbers(params, _FLOAT32)
        if params.ndim != 1:
            raise ValueError(f"params has the shape {params.shape}; expected ({self.model.size},), or a call of losses")
        loss = c_double()
        if self._quick and batch is None and seed is None:
            if status := c.loss(self._number, address(params), len(params), loss):
                fail(status)
            return loss.value
        listed = _indices(batch)
        if listed is None or len(listed) * self._work >= _LONG:
            return float(self.losses(params[None], batch=listed, seed=seed)[0])
        check(
            c.batch_loss(
                self._number, address(params), len(params), address(listed), len(listed), self._seed if seed is None else seed, loss
            )
        )
        return loss.value

    __call__ = loss

    def losses(self, params: ArrayLike, *, batch: ArrayLike | None = None, seed: int | None = None) -> Doubles:
        """Returns the loss of each row, on all workers."""
        return self._evaluate(c.losses, params, batch, seed)

    def metrics(self, params: ArrayLike, *, batch: ArrayLike | None = None, seed: int | None = None) -> dict[str, Doubles]:
        """Returns the loss and each of the model's metrics, by name, with a value for each row."""
        names = self._handle.describe()["metric_names"]
        return dict(zip(names, self._evaluate(c.metrics, params, batch, seed, len(names)).T.copy(), strict=True))

    def _evaluate(self, call: Any, params: ArrayLike, batch: ArrayLike | None, seed: int | None, *columns: int) -> Doubles:
        vectors, listed = numbers(params, _FLOAT32), _indices(batch)
        if vectors.ndim != 2:
            raise ValueError(f"params has the shape {vectors.shape}; expected (members, {self.model.size})")
        values, samples = np.empty((len(vectors), *columns)), (None, 0) if listed is None else (address(listed), len(listed))
        job = c_uint64() if len(vectors) * (samples[1] or self.samples) * self._work >= _LONG else None
        seed = self._seed if seed is None else seed
        check(call(self._number, address(vectors), *vectors.shape, *samples, seed, address(values), *columns, job))
        if job is not None:
            finish(Handle(job.value, (self, vectors, values)))
        return values

    def predict(self, params: ArrayLike, x: ArrayLike | Path, **options: Any) -> Floats:
        """Is `Model.predict` for inputs that it first prepares as the problem's own were, such as by `standardize`."""
        return predict(self._handle, x, options, params, self._table)

    def export(self, params: ArrayLike, path: Path) -> None:
        """Is `Model.export` for a graph that first prepares its inputs as the problem's own were."""
        export(self._handle, params, path)
