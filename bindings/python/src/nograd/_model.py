import dataclasses
import json
import math
import os
from collections.abc import Mapping
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from ._data import split
from ._frames import copy_frame, is_frame
from ._jobs import finish, say
from ._library import Floats, Handle, address, c, check, numbers, plain, unpickle

Path = str | os.PathLike[str]
ModelSource = Path | Mapping[str, Any]

_ABSENT = object()


@dataclasses.dataclass(frozen=True)
class Tensor:
    """A part of the parameter vector."""

    shape: tuple[int, ...]
    slice: slice


def naming(source: ModelSource) -> dict[str, Any]:
    """Returns the options that name a model."""
    if isinstance(source, Mapping):
        return {"text": json.dumps(plain(source), indent=1, ensure_ascii=False)}
    if isinstance(source, str) and "\n" in source:
        return {"text": source}
    return {"onnx" if os.fspath(source).lower().endswith(".onnx") else "file": source}


def predict(parent: Handle | None, x: ArrayLike | Path, options: Mapping[str, Any], params: ArrayLike | None, table: bool) -> Floats:
    """Finds a frame's columns by their names if training had a table, and else takes it for an array."""
    options, arrays = split({**options, "x": copy_frame(x) if table and is_frame(x) else x})
    job = Handle.make("predict", parent, options, {**arrays, "params": params})
    finish(job)
    say(job.describe()["notes"], 4)
    return job.array("outputs")


def export(parent: Handle, params: ArrayLike, path: Path) -> None:
    job = Handle.make("export", parent, {"file": path}, {"params": params})
    finish(job)
    say(job.describe()["notes"], 4)


class Model:
    """Layers, a loss, and the layout of their parameters in one vector. It never changes, and threads may share it.

    The source is a model file or an ONNX file, or a model file's content as a dict or as lines of text. An ONNX
    file may take a `loss`, `tie` to keep a tensor that layers share as one, and `states`, which gives the output that each
    recurrent input takes. Any other may take `weights`, which is a safetensors file. Either gives `params`.
    """

    size: int
    """The number of parameters."""
    input: tuple[int, ...]
    output: tuple[int, ...]
    state_size: int
    """The number of values that a recurrent model hands from step to step."""
    tensors: dict[str, Tensor]

    def __init__(
        self,
        source: ModelSource,
        *,
        loss: str | Mapping[str, Any] | None = None,
        tie: bool = False,
        states: Mapping[str, str] | None = None,
        weights: Path | None = None,
    ) -> None:
        pairs = None if states is None else [f"{now}={after}" for now, after in states.items()] or ["none"]
        self._adopt(Handle.make("model", None, {**naming(source), "loss": loss, "tie": tie or None, "states": pairs, "weights": weights}, {}))
        self.params: Floats | None = self._handle.array("params") if weights or "onnx" in naming(source) else None
        say(self._handle.describe()["notes"])

    def _adopt(self, handle: Handle, layout: Mapping[str, Any] | None = None) -> None:
        fields, self._handle, self._layout, self.params = handle.describe(), handle, layout, None
        self.size, self.input, self.output = fields["length"], tuple(fields["input"]), tuple(fields["output"])
        self.state_size = fields["state"]
        self.tensors = {
            t["name"]: Tensor(tuple(t["shape"]), slice(t["offset"], t["offset"] + math.prod(t["shape"]))) for t in fields["tensors"]
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle, (Model._restore, self.text, self._layout, self.size, self.tensors, self.params)

    @classmethod
    def _restore(
        cls,
        text: str,
        layout: Mapping[str, Any] | None = None,
        size: int | None = None,
        tensors: dict[str, Tensor] | None = None,
        params: Floats | None = None,
    ) -> "Model":
        model = cls.__new__(cls)
        model._adopt(Handle.make("model", None, {"text": text, "length": size}, layout or {}), layout)
        model.tensors, model.params = tensors or model.tensors, params
        return model

    def __repr__(self) -> str:
        return f"<nograd.Model {list(self.input)} → {list(self.output)}, {self.size:,} parameters>"

    @property
    def text(self) -> str:
        """The model as a model file."""
        return self._handle.text("text")

    def init(self, seed: int = 1) -> Floats:
        """Returns a new vector of random weights and zero biases."""
        return self._handle.array(f"init:{seed}")

    def predict(self, params: ArrayLike, x: ArrayLike | Path, **options: Any) -> Floats:
        """Returns one vector's outputs, samples first. Of several vectors it returns the mean prediction, `vote` or `quantiles`."""
        return predict(self._handle, x, options, params, False)

    def export(self, params: ArrayLike, path: Path) -> None:
        """Writes the layers with one vector as an ONNX file."""
        export(self._handle, params, path)

    @overload
    def act(self, params: ArrayLike, observations: ArrayLike) -> Floats: ...
    @overload
    def act(self, params: ArrayLike, observations: ArrayLike, state: ArrayLike | None) -> tuple[Floats, Floats]: ...
    def act(self, params: ArrayLike, observations: ArrayLike, state: Any = _ABSENT) -> Floats | tuple[Floats, Floats]:
        """Returns the outputs of row i of `params` for row i of `observations`. One vector serves all rows, or a single observation.

        Given a `state`, which a recurrent model needs, it returns the outputs and the next state. None stands for zeros.
        """
        vectors, seen = numbers(params, "f4"), numbers(observations, "f4")
        if vectors.ndim not in (1, 2):
            raise ValueError(f"params has the shape {vectors.shape}; expected ({self.size},) or (members, {self.size})")
        single = vectors.ndim == 1 and seen.shape == self.input
        shape = seen.shape if single else seen.shape[1:]
        if seen.ndim == 0 or len(shape) > 1 and len(self.input) > 1 and [n for n in shape if n > 1] != [n for n in self.input if n > 1]:
            raise ValueError(f"each observation has the shape {shape}; expected {self.input}")
        rows, members = 1 if single else len(seen), len(vectors) if vectors.ndim == 2 else 1
        out = np.empty(self.output if single else (rows, *self.output), "f4")
        arrays = [address(vectors), members, vectors.shape[-1], address(seen), rows, math.prod(shape), address(out), math.prod(self.output)]
        if state is _ABSENT:
            check(c.step(self._handle.number, *arrays, None, 0))
            return out
        needed = (self.state_size,) if single else (rows, self.state_size)
        after = np.zeros(needed, "f4") if state is None else numbers(state, "f4").copy()
        if after.shape != needed:
            raise ValueError(f"`state` has the shape {after.shape}; expected {needed}")
        check(c.step(self._handle.number, *arrays, address(after), self.state_size))
        return out, after
