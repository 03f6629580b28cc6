"""Calling a user's function on a population, and checking what it returns."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from ._library import Doubles, numbers

Answer = Sequence[float] | Doubles | Mapping[str, Sequence[float] | Doubles]
"""Each member's loss, or such a column for the loss and for each metric."""


def _number(value: Any, name: str = "its loss") -> float:
    if getattr(value, "ndim", 0) and math.prod(value.shape) != 1:
        raise ValueError(f"the function returns the shape {tuple(value.shape)} for {name}; expected one number, or `vectorized=True`")
    number = value.item() if hasattr(value, "item") else value
    if isinstance(number, complex) or not hasattr(number, "__float__"):
        raise TypeError(f"the function returns the {type(value).__name__} {value!r:.60}; expected {name}, as one real number")
    return float(number)


def _gather(values: list[Any]) -> Answer:
    """Takes what a function has returned for each member. A bare number among dicts, as for a failed simulation, is a loss with no metrics."""
    first = next((value for value in values if type(value) is not float and isinstance(value, Mapping)), None)
    if first is None:
        return [_number(value) for value in values]
    columns: dict[str, list[float]] = {name: [] for name in first}
    for value in values:
        if not isinstance(value, Mapping):
            value = dict.fromkeys(columns, math.nan) | ({"loss": value} if "loss" in columns else {})
        if value.keys() != columns.keys():
            raise ValueError(f"the function returns {list(value)}; expected {list(columns)}, as before")
        for name, column in columns.items():
            column.append(_number(value[name], name))
    return columns


def _column(value: Any, members: int, what: str) -> Doubles:
    try:
        column = numbers(value, "f8")
    except (TypeError, ValueError):
        column = np.empty(0)
    if column.size != members or isinstance(value, tuple) and np.ndim(value[0]):
        found = f"the shape {column.shape}" if column.size else f"the {type(value).__name__} {value!r:.60}"
        raise ValueError(f"the function returns {found}; expected {members} {what}, one for each row")
    return column


def _call_vectorized(function: Callable[[Doubles], Any], population: Doubles) -> Answer:
    value, members = function(population), len(population)
    if isinstance(value, Mapping):
        return {name: _column(column, members, f"values of {name}").ravel() for name, column in value.items()}
    return _column(value, members, "losses")


def answerer(function: Any, vectorized: bool, executor: Executor | None) -> Callable[[Doubles], Answer]:
    """Returns what gives a population's losses, and perhaps its metrics."""
    if not callable(function):
        raise TypeError(f"the objective is a {type(function).__name__}; expected a Problem, or a function of a vector")
    if executor is not None and not hasattr(executor, "map"):
        raise TypeError(f"`executor` is a {type(executor).__name__}; expected a concurrent.futures.Executor")
    if vectorized and executor is not None:
        raise ValueError("`executor` shares out single vectors; expected no `vectorized`")
    if vectorized:
        return functools.partial(_call_vectorized, function)
    apply = map if executor is None else executor.map  # Both keep the members' order, so the result has the same bits.
    # A function may return one dict again and again, with new values.
    return lambda population: _gather([dict(value) if isinstance(value, dict) else value for value in apply(function, population)])
