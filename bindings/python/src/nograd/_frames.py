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

_TRUTHS = ["False", "True"]


@dataclasses.dataclass(frozen=True)
class Frame:
    """A copy of a frame, in the form that docs/c.md describes."""

    columns: list[dict[str, Any]]
    values: Doubles


def is_frame(data: Any) -> bool:
    """Reports whether data is a caller's frame. A `Frame` is none."""
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def copy_frame(data: Any) -> Frame:
    return _assemble([_encode(name, column) for name, column in _split(data)], len(data))


def join(data: Any, labels: Any, as_classes: bool, names: list[str] | None = None) -> tuple[Frame, list[str]]:
    """Returns a frame with the labels as its last columns, and the names of those.

    Held-out labels take the names of training, whatever their own, and replace any columns of those names.
    """
    columns = [_encode(name, column) for name, column in _split(data) if name not in (names or [])]
    taken, targets = {description["name"] for description, _ in columns}, list[str]()
    for own, column in _split(labels):
        if len(column) != len(data):
            raise ValueError(f"there are {len(column)} labels; expected one for each of the frame's {len(data)} rows")
        name = names[len(targets)] if names and len(targets) < len(names) else own
        while name in taken:
            name += "_"
        taken.add(name)
        targets.append(name)
        description, values = _encode(name, column)
        if description.get("words") == _TRUTHS and "categorical" not in description and not as_classes:
            description = {"name": name}  # They are 0 and 1, as in an array.
        columns.append((description, values))
    return _assemble(columns, len(data)), targets


def _assemble(columns: list[Column], rows: int) -> Frame:
    values = np.empty((rows, len(columns)))
    for i, (_, column) in enumerate(columns):
        values[:, i] = column
    return Frame([description for description, _ in columns], values)


def in_order_of(labels: Any, held_out: Any) -> Any:
    """Returns a frame of held-out labels with its columns in the order of those for training."""
    ours, theirs = list(labels.columns), list(held_out.columns)
    if ours == theirs or set(ours).isdisjoint(theirs):
        return held_out
    if set(ours) != set(theirs):
        raise ValueError(f"`test_y` has the columns {theirs!r:.100}; expected those of `y`, {ours!r:.100}")
    return held_out[ours]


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
    if hasattr(data, "categories"):  # a pandas.Categorical
        return [("y", data)]
    array = np.asarray(data)
    if array.ndim <= 1:
        return [("y", array.ravel())]
    return [(f"y{i}", column) for i, column in enumerate(array.reshape(len(array), -1).T)]


def _is_categorical(column: Any) -> bool:
    return str(column.dtype).lower().startswith(("categor", "enum"))


def _encode(name: str, column: Any) -> Column:
    values = np.asarray(column)
    gaps = np.asarray(column.isna()) if hasattr(column, "isna") else _find_gaps(values)
    if values.dtype.kind == "O" and not _is_categorical(column):
        _refuse_mixture(name, values[~gaps])
    description, known = _encode_known(values[~gaps], _is_categorical(column))
    encoded = np.full(len(values), np.nan)
    encoded[~gaps] = known
    return {"name": name, **description}, encoded


def _refuse_mixture(name: str, values: NDArray[Any]) -> None:
    """Refuses numbers with text among them, such as "?" for a gap, which would make a category of each number."""
    words = [value for value in values if isinstance(value, str)]
    if words and 2 * sum(isinstance(value, Real) for value in values) > len(values):
        raise ValueError(f"the column {name!r:.40} holds numbers and also {words[0]!r:.40}; convert it with to_numeric or astype('category')")


def _find_gaps(values: NDArray[Any]) -> NDArray[np.bool_]:
    if values.dtype.kind == "O":
        return np.array([value is None or isinstance(value, float) and math.isnan(value) for value in values], bool)
    return np.asarray(np.isnan(values)) if values.dtype.kind in "fmM" else np.zeros(len(values), bool)


def _encode_known(values: NDArray[Any], categorical: bool) -> Column:
    if values.dtype.kind == "O":
        values = _infer(values)
    kind = values.dtype.kind
    if kind == "b":
        return {"words": _TRUTHS}, values.astype("f8")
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
