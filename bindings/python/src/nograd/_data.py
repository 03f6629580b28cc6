"""A caller's data on its way to the library: files, arrays and frames."""

import mmap
import os
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._frames import Frame, check_order, copy_frame, holds_classes, in_order_of, is_frame, join
from ._library import numbers


def take(x: Any, y: Any, test_x: Any, test_y: Any, options: Mapping[str, Any], copy: bool) -> dict[str, Any]:
    """Returns the options with the data among them, in a form that no later change by the caller can reach."""
    taken = {**options, "x": x, "y": y, "test_x": test_x, "test_y": test_y}
    if is_frame(x) and _is_in_memory(y) and options.get("target") is not None:
        raise ValueError("there are both `y` and `target`; expected one")
    if is_frame(y) and is_frame(test_y):
        taken["test_y"] = in_order_of(y, test_y)
    if is_frame(x):
        check_order(x, y)
    if is_frame(test_x):
        check_order(test_x, test_y)
    # Labels become columns if they need what a table does with its targets.
    if is_frame(x) and _is_in_memory(y) and (holds_classes(y) or options.get("missing") is not None or options.get("classes") is not None):
        _join_labels(taken)
    if is_frame(taken["x"]):
        taken["x"] = copy_frame(x)
    if is_frame(taken["test_x"]) and (is_frame(x) or _is_file(x)):
        taken["test_x"] = copy_frame(test_x)
    for name in "x", "y", "test_x", "test_y":
        if _is_in_memory(data := taken[name]) and not isinstance(data, Frame):
            taken[name] = _snapshot(data) if copy else numbers(data)
    return taken


def _join_labels(taken: dict[str, Any]) -> None:
    """Makes the labels the last columns of their frames, and the targets."""
    taken["x"], names = join(taken["x"], taken["y"], as_classes=taken.get("classes") is not None)
    taken["y"], taken["target"] = None, names
    for key in "drop", "categorical":  # A number that counts from the end must pass over the labels.
        if taken.get(key) is not None:
            columns = np.ravel(np.array(taken[key], object))
            taken[key] = [column - len(names) if isinstance(column, Integral) and int(column) < 0 else column for column in columns]
    if is_frame(taken["test_x"]) and _is_in_memory(taken["test_y"]):
        taken["test_x"], _ = join(taken["test_x"], taken["test_y"], as_classes=taken.get("classes") is not None, names=names)
        taken["test_y"] = None


def split(taken: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the options, among which are the names of files, and the arrays."""
    options, arrays = dict(taken), {}
    for name in "x", "y", "test_x", "test_y":
        if _is_in_memory(options.get(name)):
            arrays[name] = options.pop(name)
        if isinstance(frame := arrays.get(name), Frame):
            arrays[name], options[name.removesuffix("x") + "columns"] = frame.values, frame.columns
    return options, arrays


def _is_file(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _is_in_memory(data: Any) -> bool:
    return data is not None and not _is_file(data)


def _snapshot(data: Any) -> NDArray[Any]:
    array = numbers(data)
    was_converted = isinstance(data, np.ndarray) and not np.may_share_memory(array, data)
    return array if was_converted or _is_read_only_map(array) else array.copy()


def _is_read_only_map(array: NDArray[Any]) -> bool:
    owner: Any = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    return isinstance(owner, mmap.mmap) and memoryview(owner).readonly
