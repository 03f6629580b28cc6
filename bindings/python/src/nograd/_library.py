"""The C library, as nograd.h declares it. ctypes releases the GIL for every call."""

import ctypes
import datetime
import json
import math
import os
import weakref
from collections.abc import Callable, Mapping
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_uint64, c_void_p
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._loading import check_device, load

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]

_TYPES = [np.dtype(code) for code in ("f4", "u1", "f8", "i8", "S1")]  # numbered from 1
_ERRORS: dict[int, type[Exception]] = {1: ValueError, 3: OSError}
_MAX_AXES = 16
_FORKED = 'nograd cannot run in a fork of a process that has used it; use multiprocessing.get_context("spawn")'


class _Array(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("data", c_void_p), ("type", c_int64), ("axes", c_int64), ("shape", c_int64 * _MAX_AXES))


_TEXTS = ("message", "version")  # These take nothing, and return no status.
_MAKES = [c_char_p, POINTER(_Array), c_int64, POINTER(c_uint64)]
_SIGNATURES: dict[str, list[Any]] = {
    "free": [c_uint64],
    "cancel": [c_uint64],
    "get": [c_uint64, POINTER(_Array), c_int64],
    "model": _MAKES,
    "strategy": _MAKES,
    **{name: [c_uint64, *_MAKES] for name in ("problem", "search", "sample", "resume", "open", "predict", "export")},
    "wait": [c_uint64, c_double, POINTER(c_int)],
    "tell": [c_uint64, c_void_p, c_int64],
    "loss": [c_uint64, c_void_p, c_int64, POINTER(c_double)],
    "batch_loss": [c_uint64, c_void_p, c_int64, c_void_p, c_int64, c_uint64, POINTER(c_double)],
    "tell_metrics": [c_uint64, c_char_p, c_void_p, c_int64, c_int64],
    "metrics": [c_uint64, c_void_p, c_int64, c_int64, c_void_p, c_int64, c_uint64, c_void_p, c_int64, POINTER(c_uint64)],
    "losses": [c_uint64, c_void_p, c_int64, c_int64, c_void_p, c_int64, c_uint64, c_void_p, POINTER(c_uint64)],
    "step": [c_uint64, c_void_p, c_int64, c_int64, c_void_p, c_int64, c_int64, c_void_p, c_int64, c_void_p, c_int64],
}


class _Library:
    """Loads on first use, so that a process may import nograd and then fork."""

    process: int | None = None  # in which it was loaded

    def __getattr__(self, name: str) -> Any:
        if name not in _SIGNATURES and name not in _TEXTS:
            raise AttributeError(name)
        if self.is_forked():
            raise RuntimeError(_FORKED)
        self.process = os.getpid()
        function = getattr(load()[0], "nograd_" + name)
        function.argtypes, function.restype = _SIGNATURES.get(name, []), c_char_p if name in _TEXTS else c_int
        setattr(self, name, function)
        return function

    def is_forked(self) -> bool:
        return self.process not in (None, os.getpid())

    def forget(self) -> None:
        self.__dict__ = {"process": self.process}


c = _Library()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=c.forget)


class _Stranded:
    """What a fork unpickles. It fails when it is used, since a pool of processes hangs if unpickling does."""

    def __getattr__(self, name: str) -> "_Stranded":
        if name.startswith("__"):
            raise AttributeError(name)
        return self  # A bound method is pickled as its object and its name.

    def __call__(self, *args: object, **options: object) -> NoReturn:
        raise RuntimeError(_FORKED)


def unpickle(make: Callable[..., object], *args: object) -> object:
    return _Stranded() if c.is_forked() else make(*args)


def version() -> str:
    """Returns the version of the library that is in use, such as "1.2.3"."""
    return str(c.version().decode())


def fail(status: int) -> NoReturn:
    raise _ERRORS.get(status, RuntimeError)(c.message().decode(errors="replace"))


def check(status: int) -> None:
    if status:
        fail(status)


def numbers(values: ArrayLike, dtype: Any = None) -> NDArray[Any]:
    """Returns the values in C order and in a type that the library takes. It copies them only if it must."""
    array = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    if array.dtype.kind == "m":
        array = array / np.timedelta64(1, "D")  # as in a frame
    if array.dtype.kind not in "biuf":
        array = _from_objects(array)
    if np.ma.is_masked(values):
        raise ValueError("the array has masked values; fill them in")
    if dtype is None:
        dtype = array.dtype if array.dtype in _TYPES[:4] else {"b": "u1", "i": "i8"}.get(array.dtype.kind, "f8")
    return np.require(array, dtype, ["C", "A"])


def mask(name: str, values: ArrayLike | None) -> ArrayLike | None:
    """Refuses numbers, which could be meant as indices."""
    if values is not None and np.asarray(values).dtype != bool:
        raise ValueError(f"{name} is no mask; expected True or False for each parameter")
    return values


def split_sigma(options: dict[str, Any]) -> Any:
    """Takes a sigma for each parameter out of the options, and returns it. Otherwise it returns None."""
    return options.pop("sigma") if np.ndim(options.get("sigma", 0)) else None


def _from_objects(array: NDArray[Any]) -> NDArray[Any]:
    for value in array.flat:
        if not isinstance(value, Real | np.bool_):
            message = f"the array holds {value!r:.40}; expected real numbers, or a table: a frame or a file"
            raise ValueError(message)  # noqa: TRY004 - NumPy raises ValueError for text, as all other bad data does here
    return array.astype("f8")


def address(array: NDArray[Any]) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # which is three times as fast as the other way
    except (TypeError, ValueError):  # It is read-only, or empty.
        return array.ctypes.data


def plain(value: Any) -> Any:
    """Returns a value for JSON. A whole float, such as 1e5, also serves as a count."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _free(number: int, kept: object) -> None:
    """Holds on to what the library reads, until the library has let go of it."""
    if c.process == os.getpid():
        c.free(number)


class Handle:
    """An object of the library's, which lives until this one is collected."""

    def __init__(self, number: int, kept: object) -> None:
        self.number = number
        self.free = weakref.finalize(self, _free, number, kept)

    @classmethod
    def make(cls, kind: str, parent: "Handle | None", options: Mapping[str, Any], arrays: Mapping[str, Any]) -> "Handle":
        """Leaves out options and arrays that are None."""
        given = {name: numbers(values) for name, values in arrays.items() if values is not None}
        listed, made = (_Array * len(given))(), c_uint64()
        for entry, (name, array) in zip(listed, given.items(), strict=True):
            if array.ndim > _MAX_AXES:
                raise ValueError(f"{name} has {array.ndim} axes; expected at most {_MAX_AXES}")
            entry.name, entry.data, entry.type, entry.axes = name.encode(), address(array), _TYPES.index(array.dtype) + 1, array.ndim
            entry.shape[: array.ndim] = array.shape
        chosen = plain({key: value for key, value in options.items() if value is not None})
        for key, value in chosen.items():
            if isinstance(value, float) and not math.isfinite(value):
                raise ValueError(f"`{key}` is {value}; expected a finite number, or None")
        text = json.dumps(chosen, allow_nan=False).encode()
        first = [] if kind in ("model", "strategy") else [parent.number if parent else 0]
        make = getattr(c, kind)  # which loads the library
        check_device(chosen.get("device"))
        check(make(*first, text, listed, len(given), made))
        return cls(made.value, (parent, [array for name, array in given.items() if name in ("x", "y", "test_x", "test_y")]))

    def array(self, name: str) -> NDArray[Any]:
        field, room = _Array(name.encode()), np.empty(4096, "u1")
        while True:
            field.data = address(room)
            check(c.get(self.number, field, len(room)))
            dtype, shape = _TYPES[field.type - 1], field.shape[: field.axes]
            size = dtype.itemsize * math.prod(shape)
            if size <= len(room):
                found: NDArray[Any] = room[:size].view(dtype).reshape(shape)
                return found if size == len(room) else found.copy()
            room = np.empty(size, "u1")

    def text(self, name: str) -> str:
        return self.array(name).tobytes().decode()

    def describe(self) -> dict[str, Any]:
        return dict(json.loads(self.text("")))

    def tell(self, losses: ArrayLike) -> None:
        values = numbers(losses, "f8")
        if sum(n > 1 for n in values.shape) > 1:
            raise ValueError(f"the losses have the shape {values.shape}; expected one number for each member")
        check(c.tell(self.number, address(values), values.size))

    def tell_metrics(self, columns: Mapping[str, ArrayLike]) -> None:
        rows = np.array(list(columns.values()), "f8", ndmin=2).T.copy()
        check(c.tell_metrics(self.number, json.dumps([str(name) for name in columns]).encode(), address(rows), len(rows), len(columns)))
