"""Data frames, as typed columns for the library. Nothing here imports pandas, so a frame of Polars serves too."""

import dataclasses
import datetime
import decimal
import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._library import Doubles

Column = tuple[dict[str, Any], Doubles]


@dataclasses.dataclass(frozen=True)
class Frame:
    """A copy of a frame, in the form that docs/c.md describes."""

    columns: list[dict[str, Any]]
    values: Doubles


def is_frame(data: Any) -> bool:
    """Reports whether data is a caller's frame. A `Frame` is none."""
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def copy_frame(data: Any, labels: Any = None) -> tuple[Frame, list[str]]:
    """Returns a frame with any labels as its last columns, and the names of those."""
    columns = [_encode(name, column) for name, column in _split(data)]
    taken, targets = {description["name"] for description, _ in columns}, []
    for name, column in [] if labels is None else _split(labels):
        if len(column) != len(data):
            raise ValueError(f"there are {len(column)} labels; expected one for each of the frame's {len(data)} rows")
        while name in taken:
            name += "_"
        taken.add(name)
        targets.append(name)
        columns.append(_encode(name, column))
    values = np.empty((len(data), len(columns)))
    for i, (_, column) in enumerate(columns):
        values[:, i] = column
    return Frame([description for description, _ in columns], values), targets


def holds_classes(labels: Any) -> bool:
    """Reports whether labels are text or categories, which only a table can number."""
    return any(_is_categorical(column) or np.asarray(column).dtype.kind in "OSUT" for _, column in _split(labels))


def check_order(data: Any, labels: Any) -> None:
    """Refuses labels that pandas would pair with other rows than their positions do."""
    ours, theirs = getattr(data, "index", None), getattr(labels, "index", None)
    if not (hasattr(ours, "isin") and hasattr(theirs, "isin")):
        return
    assert ours is not None and theirs is not None
    if len(ours) == len(theirs) and not ours.equals(theirs) and ours.isin(theirs).all() and theirs.isin(ours).all():
        raise ValueError("the labels have the frame's index in another order; pass y.loc[x.index], or y.to_numpy() to pair them by position")


def _split(data: Any) -> list[tuple[str, Any]]:
    """Returns the columns of a frame, a series or an array, with their names."""
    if is_frame(data):
        columns = data.items() if hasattr(data, "items") else zip(data.columns, data, strict=True)
        return [(_word(name), column) for name, column in columns]
    if hasattr(data, "name") and hasattr(data, "dtype") and np.ndim(data) == 1:
        return [("y" if data.name in (None, "") else _word(data.name), data)]
    array = np.asarray(data)
    if array.ndim <= 1:
        return [("y", array.ravel())]
    return [(f"y{i}", column) for i, column in enumerate(array.reshape(len(array), -1).T)]


def _is_categorical(column: Any) -> bool:
    return str(column.dtype).lower().startswith(("categor", "enum"))


def _encode(name: str, column: Any) -> Column:
    values = np.asarray(column)
    gaps = np.asarray(column.isna()) if hasattr(column, "isna") else _find_gaps(values)
    description, known = _encode_known(values[~gaps], _is_categorical(column))
    encoded = np.full(len(values), np.nan)
    encoded[~gaps] = known
    return {"name": name, **description}, encoded


def _find_gaps(values: NDArray[Any]) -> NDArray[np.bool_]:
    if values.dtype.kind == "O":
        return np.array([value is None or isinstance(value, float) and math.isnan(value) for value in values], bool)
    return np.asarray(np.isnan(values)) if values.dtype.kind in "fmM" else np.zeros(len(values), bool)


def _encode_known(values: NDArray[Any], categorical: bool) -> Column:
    if values.dtype.kind == "O":
        values = _infer(values)
    kind = values.dtype.kind
    if kind == "b":
        return {"words": ["False", "True"]}, values.astype("f8")
    if categorical or kind not in "iufmM":
        numbers: dict[Any, int] = {}
        codes = [numbers.setdefault(_word(value), len(numbers)) for value in values.tolist()]
        return {"words": list(numbers), "categorical": categorical}, np.array(codes, "f8")
    if kind == "M":
        return {"dates": True}, (values.astype("M8[us]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return {}, values / np.timedelta64(1, "D") if kind == "m" else values.astype("f8")


def _infer(values: NDArray[Any]) -> NDArray[Any]:
    """Returns Python objects as an array of their own type, if they all have one."""
    types = set(map(type, values))
    if types and all(issubclass(t, bool | np.bool_) for t in types):
        return values.astype(bool)
    if all(issubclass(t, Real | decimal.Decimal) for t in types):
        return values.astype("f8")
    if all(issubclass(t, datetime.date) for t in types):
        return np.array([v.astimezone(datetime.timezone.utc).replace(tzinfo=None) if getattr(v, "tzinfo", None) else v for v in values], "M8[us]")
    return values


def _word(value: Any) -> str:
    """Spells a whole number alike as an integer and as a float, since pandas turns integers into floats once one is missing."""
    if isinstance(value, bytes):
        return value.decode()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
