"""Models from PyTorch, by way of ONNX."""

import copy
import tempfile
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._jobs import say
from ._library import Floats, Handle
from ._model import Model, Tensor

# The module is exported with parameter i set to the float32 whose bits are _FIRST_MARK + i. Wherever the exporter and the
# importer then move or transpose a tensor, each value says where it came from. The marks are too small to be met by chance.
_FIRST_MARK = 0x20000000


def from_torch(module: Any, example: Any, loss: str | Mapping[str, Any] | None = None) -> tuple[Model, Floats]:
    """Returns a model of a module in evaluation mode, and `parameters_to_vector(module.parameters())`, which is its vector.

    The example is a batch of inputs. The loss is as in a model file. It needs the packages torch and onnx.
    """
    import torch

    twin, example = copy.deepcopy(module).cpu().float().eval(), torch.as_tensor(example).detach().cpu()
    example = example.float() if example.is_floating_point() or example.dtype == torch.uint8 else example
    tensors, size = {}, 0
    for name, parameter in twin.named_parameters():
        tensors[name], size = Tensor(tuple(parameter.shape), slice(size, size + parameter.numel())), size + parameter.numel()
    if not size:
        raise ValueError("the module has no parameters")
    params = torch.cat([p.detach().flatten() for p in twin.parameters()]).numpy()

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The exporter that keeps every tensor is the older one, and says so.
        _assign(twin, tensors, (_FIRST_MARK + np.arange(size, dtype="u4")).view("f4"))
        file, settings = f"{folder}/module.onnx", {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
        torch.onnx.export(twin, (example[:1],), file, dynamo=False, do_constant_folding=False, **settings)
        try:
            plain, (model, notes) = _import(file, None, tensors, params)[0], _import(file, loss, tensors, params)
        except ValueError as error:
            raise ValueError(str(error).replace(file, "the module")) from None
    _verify(twin, example, plain, params)
    say(note for note in notes if note.startswith("leaving out"))
    return model, params


def _assign(module: Any, tensors: Mapping[str, Tensor], params: Floats) -> None:
    import torch

    with torch.no_grad():
        for name, parameter in module.named_parameters():
            parameter.copy_(torch.from_numpy(params[tensors[name].slice]).reshape(parameter.shape))


def _import(file: str, loss: Any, tensors: dict[str, Tensor], params: Floats) -> tuple[Model, list[str]]:
    imported = Handle.make("model", None, {"onnx": file, "loss": loss, "all_named": True}, {})
    values, size = imported.array("params"), len(params)
    order = values.view("u4").astype("i8") - _FIRST_MARK
    order[(order < 0) | (order >= size)] = -1
    uses = np.bincount(order[order >= 0], minlength=size)
    if shared := [name for name, t in tensors.items() if (uses[t.slice] > 1).any()]:
        raise ValueError(f"several layers use {', '.join(shared)}; nograd has no shared weights, but for the steps of a recurrent layer")
    layout = {"order": order, "constants": values if (order < 0).any() else None, "unused": None if uses.all() else params.copy()}
    model = Model._restore(text=imported.text("text"), size=size, layout=layout, tensors=tensors)
    return model, imported.describe()["notes"]


def _verify(module: Any, example: Any, model: Model, params: Floats) -> None:
    """Compares outputs at other parameters and inputs than the trace saw."""
    import torch

    random = np.random.default_rng(0)
    x = example[:3] if len(example) >= 3 else example[[0, -1, 0]]
    if x.is_floating_point():
        x = x * torch.from_numpy(random.uniform(0.9, 1.1, x.shape).astype("f4"))
    moved = (params * random.uniform(0.9, 1.1, len(params)) + random.normal(0, 0.01, len(params))).astype("f4")
    used = np.isin(np.arange(model.size), model._layout["order"] if model._layout else [])
    moved[~used] += random.normal(0, 1, np.sum(~used))  # If one of them matters at all, it shows.
    _assign(module, model.tensors, moved)
    with torch.no_grad():
        want = module(x).reshape(len(x), -1).numpy()
    got = model.predict(moved, x.numpy()).reshape(len(x), -1)
    if got.shape != want.shape or not np.allclose(got, want, 1e-3, 1e-3 * np.abs(np.nan_to_num(want)).max(), equal_nan=True):
        lost = [name for name, t in model.tensors.items() if not used[t.slice].all()]
        cause = f"it computes with {', '.join(lost)} before they meet the input" if lost else "its trace depends on the example"
        raise ValueError(f"the module's outputs cannot be reproduced: {cause}; write that layer as a formula")
