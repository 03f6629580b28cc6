"""A caller's data on its way to the library: files, arrays and frames."""

import mmap
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._frames import Frame, check_order, copy_frame, holds_classes, is_frame
from ._library import numbers


def take(x: Any, y: Any, test_x: Any, test_y: Any, options: Mapping[str, Any], copy: bool) -> dict[str, Any]:
    """Returns the options with the data among them, in a form that no later change by the caller can reach."""
    taken = {**options, "x": x, "y": y, "test_x": test_x, "test_y": test_y}
    if is_frame(x) and _is_in_memory(y) and options.get("target") is not None:
        raise ValueError("there are both `y` and `target`; expected one")
    # Labels become columns if they need what a table does with its targets.
    joins = is_frame(x) and _is_in_memory(y) and (holds_classes(y) or any(options.get(key) is not None for key in ("missing", "classes")))
    for inputs, labels in ("x", "y"), ("test_x", "test_y"):
        if is_frame(taken[inputs]) and (inputs == "x" or is_frame(x) or _is_file(x) and options.get("target") is not None):
            check_order(taken[inputs], taken[labels])
            joined = None
            if joins and _is_in_memory(taken[labels]):
                joined, taken[labels] = taken[labels], None
            taken[inputs], names = copy_frame(taken[inputs], joined)
            if inputs == "x" and names:
                taken["target"] = names
            elif names:  # Held-out labels go by the names of training, whatever their own.
                for column, name in zip(taken[inputs].columns[-len(names) :], taken["target"], strict=False):
                    column["name"] = name
    for name in "x", "y", "test_x", "test_y":
        if _is_in_memory(data := taken[name]) and not isinstance(data, Frame):
            taken[name] = _snapshot(data) if copy else numbers(data)
    return taken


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
