"""Finding what a trace of a PyTorch module would get wrong. A trace keeps only the path that Python took for the example."""

import os
import traceback
from collections.abc import Callable, Iterable
from typing import Any

_TO_PYTHON = {"__array__", "__bool__", "__float__", "__index__", "__int__", "allclose", "equal", "is_nonzero", "item", "numpy", "tolist"}


def check_traceable(module: Any, inputs: Iterable[Any], call: Callable[[], list[Any]]) -> None:
    """Refuses a module whose outputs depend on Python's view of its inputs or parameters, as in `if x.max() > 1` or `min(gain, 1)`.

    It gives each such line another answer in turn. A line that then changes nothing does no harm, and neither does a test that only raises.
    """
    import torch

    outputs, lines = _watch(module, inputs, call, None)
    for line, answer in lines.items():
        try:
            others = _watch(module, inputs, call, line)[0] if isinstance(answer, int | float) else []
        except Exception:  # noqa: BLE001 - The module may raise anything.
            others = outputs if isinstance(answer, bool) else []
        if len(others) != len(outputs) or not all(torch.equal(a.nan_to_num(), b.nan_to_num()) for a, b in zip(others, outputs, strict=True)):
            raise ValueError(f"the module takes a tensor's value into Python at {line}, where a trace would fix it; use torch.where or torch.clamp")


def _watch(module: Any, inputs: Iterable[Any], call: Callable[[], list[Any]], changed: str | None) -> tuple[list[Any], dict[str, Any]]:
    """Returns the outputs, and the first answer on each line that takes a varying tensor into Python. The changed line gets other answers."""
    import torch
    from torch.utils import _pytree as pytree

    varying = {id(t): t for t in (*module.parameters(), *inputs)}  # Holding them keeps their ids apart.
    places, lines = {p.data_ptr() for p in module.parameters() if p.numel()}, dict[str, Any]()

    class Watcher(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, _types: Any, args: Any = (), keywords: Any = None) -> Any:
            name, result = getattr(function, "__name__", ""), function(*args, **keywords or {})
            if not any(id(x) in varying for x in pytree.tree_leaves((args, keywords))):
                return result
            if name.endswith("_") and not name.endswith("__") and isinstance(result, torch.Tensor) and result.data_ptr() in places:
                raise ValueError(f"the module changes a parameter in place at {_line()}; give the search bounds instead")
            varying.update((id(t), t) for t in pytree.tree_leaves(result) if isinstance(t, torch.Tensor))
            if name in _TO_PYTHON:
                lines.setdefault(_line(), result)
                if _line() == changed:
                    return not result if isinstance(result, bool) else result + 1
            return result

    with Watcher():
        outputs = call()
    return outputs, lines


def _line() -> str:
    frame = next(f for f in reversed(traceback.extract_stack()) if f.filename != __file__ and os.path.basename(f.filename) != "_tensor.py")
    return f"{frame.filename}:{frame.lineno}"
