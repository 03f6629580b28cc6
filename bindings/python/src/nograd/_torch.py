"""Models from PyTorch, by way of ONNX."""

import contextlib
import copy
import functools
import io
import logging
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ._jobs import say
from ._library import Floats, Handle
from ._model import Model, Tensor
from ._tracing import check_traceable

# The module is exported with parameter i set to the float32 whose bits are _FIRST_MARK + i. Wherever the exporter and the
# importer then move or transpose a tensor, each value says where it came from. The marks are too small to be met by chance.
_FIRST_MARK = 0x20000000
_WRITTEN_MARK = re.compile(r"\.\d{4,}e-1[5-9]")  # A mark among a formula's numbers shows that a parameter has become a constant.

_ALL_PORTS = {"states": ["none"], "all_outputs": True}

# These operators move a tensor's values, and change none.
_MOVING = {"Cast", "Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"}

Loss = str | Mapping[str, Any] | None


def from_torch(module: Any, example: Any, loss: Loss = None) -> tuple[Model, Floats]:
    """Returns a model of a module in evaluation mode, and `parameters_to_vector(module.parameters())`, which is its vector.

    The example is a batch of inputs, or a tuple of such batches. Several inputs become one, flattened and joined in order,
    and so do several outputs. The loss is as in a model file. It needs the packages torch and onnx.
    """
    import torch

    failures: list[Exception] = []
    with torch.inference_mode(False), tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The exporters warn of themselves, and of traces, which are checked here.
        twin, file = _Twin(module, example), f"{folder}/module.onnx"
        twin.assign(_moved(twin.params))
        check_traceable(twin.module, twin.leaves, functools.partial(twin.call, twin.leaves))
        for export in (_export_by_tracing, _export_by_dynamo):
            try:
                twin.export(export, file)
            except Exception as error:  # noqa: BLE001 - An exporter may raise anything, and the other may yet work.
                failures.append(error)
                continue
            try:
                model, notes = _convert(twin, file, loss)
            except ValueError as error:
                failures.append(ValueError(str(error).replace(file, "the module")))
            else:
                break
        else:
            raise _explain(failures) from failures[0]
    say(note for note in notes if note.startswith("leaving out"))
    return model, twin.params


def _explain(failures: list[Exception]) -> ValueError:
    """Prefers the importer's own refusal to an exporter's error."""
    if refusals := [error for error in failures if type(error) is ValueError]:
        return refusals[0]
    cause = str(failures[0]).partition("\n")[0]
    return ValueError(f"PyTorch cannot export the module to ONNX ({type(failures[0]).__name__}: {cause:.200})")


def _moved(params: Floats) -> Floats:
    random = np.random.default_rng(0)
    return np.asarray(params * random.uniform(0.9, 1.1, len(params)) + (params == 0) * random.normal(0, 0.01, len(params)), "f4")


class _Twin:
    """A copy of a module, whose parameters may be overwritten, with its example."""

    def __init__(self, module: Any, example: Any) -> None:
        import torch
        from torch.utils import _pytree as pytree

        # A tensor that is computed from parameters, as the older weight_norm keeps, cannot be copied with its history.
        computed = [t for part in module.modules() for t in vars(part).values() if isinstance(t, torch.Tensor) and not t.is_leaf]
        self.module = copy.deepcopy(module, {id(t): t.detach().clone() for t in computed}).cpu().eval()
        if not any(p.numel() for p in self.module.parameters()):
            raise ValueError("the module has no parameters")
        dtype = torch.float64 if any(p.dtype == torch.float64 for p in self.module.parameters()) else torch.float32
        if dtype == torch.float32:
            self.module.float()
        self.tensors: dict[str, Tensor] = {}
        size = 0
        for name, p in self.module.named_parameters():
            self.tensors[name], size = Tensor(tuple(p.shape), slice(size, size + p.numel())), size + p.numel()
            p.requires_grad_(p.is_floating_point())  # Otherwise a transformer takes a fused path, which cannot be exported.
        self.params: Floats = torch.cat([p.detach().float().flatten() for p in self.module.parameters()]).numpy()

        several = isinstance(example, tuple) and all(hasattr(x, "shape") for x in pytree.tree_leaves(example))
        if isinstance(example, list) and any(isinstance(x, torch.Tensor) and x.ndim for x in example):
            raise ValueError("the example is a list of tensors; expected one batch, or a tuple of the module's arguments")
        if not several:
            example = (example if isinstance(example, Mapping) else torch.as_tensor(example),)
        leaves, self.structure = pytree.tree_flatten(example)
        leaves = [torch.as_tensor(x).detach().cpu().clone() for x in leaves]
        self.leaves = [x.to(dtype) if x.is_floating_point() or x.dtype == torch.uint8 else x for x in leaves]
        if not all(x.ndim and len(x) for x in self.leaves):
            raise ValueError(f"the example has the shapes {[tuple(x.shape) for x in self.leaves]}; expected a batch as the first axis of each")

    def arguments(self, leaves: list[Any]) -> Any:
        from torch.utils import _pytree as pytree

        return pytree.tree_unflatten([x.clone() for x in leaves], self.structure)

    def assign(self, params: Floats) -> None:
        import torch

        with torch.no_grad():
            for name, parameter in self.module.named_parameters():
                parameter.copy_(torch.from_numpy(params[self.tensors[name].slice]).reshape(parameter.shape))

    def outputs(self, params: Floats, leaves: list[Any]) -> list[Floats]:
        self.assign(params)
        return [y.detach().float().numpy() for y in self.call(leaves)]

    def call(self, leaves: list[Any]) -> list[Any]:
        import torch
        from torch.utils import _pytree as pytree

        with torch.enable_grad():
            results = [y for y in pytree.tree_leaves(self.module(*self.arguments(leaves))) if y is not None]
        if others := [type(y).__name__ for y in results if not isinstance(y, torch.Tensor)]:
            raise ValueError(f"the module returns a {others[0]}; expected tensors, alone or in tuples, lists and dicts")
        return results

    def export(self, export: Callable[[Any, Any, list[str], str], None], file: str) -> None:
        """Writes the module with its parameters marked."""
        import onnx
        import torch

        self.assign((_FIRST_MARK + np.arange(len(self.params), dtype="u4")).view("f4"))
        names = [f"input {i}" for i in range(len(self.leaves))]
        with torch.enable_grad():
            export(self.module, self.arguments([x[:1] for x in self.leaves]), names, file)
        if len(names) > 1:  # An exporter leaves out the inputs that the module ignores.
            proto = onnx.load(file, load_external_data=False)
            present = {port.name for port in proto.graph.input}
            for i, (name, x) in enumerate(zip(names, self.leaves, strict=True)):
                if name not in present:
                    proto.graph.input.insert(i, onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *x.shape[1:]]))
            onnx.save(proto, file)


def _export_by_tracing(module: Any, arguments: Any, names: list[str], file: str) -> None:
    """The older exporter is ten times as fast, and keeps recurrent modules whole."""
    import torch

    if isinstance(arguments[-1], Mapping):  # It would take that for keyword arguments.
        arguments = (*arguments, {})
    axes = {name: {0: "batch"} for name in names}
    torch.onnx.export(module, arguments, file, dynamo=False, do_constant_folding=False, input_names=names, dynamic_axes=axes)


def _export_by_dynamo(module: Any, arguments: Any, names: list[str], file: str) -> None:
    import torch

    with _silence():
        torch.onnx.export(module, arguments, file, dynamo=True, optimize=False, input_names=names, verbose=False)


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable()
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)


def _convert(twin: _Twin, file: str, loss: Loss) -> tuple[Model, list[str]]:
    """Keeps as few tensors whole as will do, since the layers that use those become formulas.

    It starts with those that the module computes with. It then adds those that an import has copied or lost, and after a failure all.
    """
    aliases = list(twin.module.named_parameters(remove_duplicate=False))
    parameters = dict(twin.module.named_parameters())
    computed = _computed_with(file)
    owners = {id(p) for name, p in aliases if name in computed}
    whole = {name for name, p in parameters.items() if id(p) in owners}
    while True:
        kept = {id(parameters[name]) for name in whole}
        names = [name for name, p in aliases if id(p) in kept]
        try:
            model, notes, uses = _import(twin, file, None, names)
            spoilt = {name for name, t in twin.tensors.items() if (uses[t.slice] != 1).any()}
            if _WRITTEN_MARK.search(model.text):
                spoilt = set(twin.tensors)
            if spoilt <= whole:
                _verify(twin, model, uses)
                return (model, notes) if loss is None else _import(twin, file, loss, names)[:2]
        except ValueError:
            spoilt = set(twin.tensors)
            if spoilt == whole:
                raise
        whole |= spoilt


def _computed_with(file: str) -> set[str]:
    """Returns the stored tensors that go into arithmetic before they meet the input. The importer would fold that away."""
    import onnx

    graph, found = onnx.load(file, load_external_data=False).graph, set[str]()
    sources = {t.name: {t.name} for t in graph.initializer}
    varying = {port.name for port in graph.input} - sources.keys()
    for node in graph.node:
        inputs = [] if node.op_type in ("Shape", "Size") else node.input[:1] if node.op_type == "CastLike" else node.input
        read = set[str]().union(*(sources.get(name, ()) for name in inputs))
        if varying.intersection(inputs):
            varying.update(node.output)
        elif node.op_type in _MOVING:
            sources.update(dict.fromkeys(node.output, read))
        else:
            found |= read
    return found


def _import(twin: _Twin, file: str, loss: Loss, whole: list[str]) -> tuple[Model, list[str], Any]:
    """Also returns how many of the model's parameters each of the module's has become."""
    imported = Handle.make("model", None, {"onnx": file, "loss": loss, "all_named": True, "whole": whole or None} | _ALL_PORTS, {})
    values, size = imported.array("params"), len(twin.params)
    order = values.view("u4").astype("i8") - _FIRST_MARK
    order[(order < 0) | (order >= size)] = -1
    uses = np.bincount(order[order >= 0], minlength=size)
    layout = {"order": order, "constants": values if (order < 0).any() else None, "unused": None if uses.all() else twin.params.copy()}
    if (uses > 1).any():
        layout = {}
    model = Model._restore(text=imported.text("text"), size=size if layout else None, layout=layout, tensors=twin.tensors)
    return model, imported.describe()["notes"], uses


def _verify(twin: _Twin, model: Model, uses: Any) -> None:
    """Compares outputs at other parameters and inputs than the trace saw."""
    import torch

    if shared := [name for name, t in twin.tensors.items() if (uses[t.slice] > 1).any()]:
        raise ValueError(f"several layers use {', '.join(shared)} in a way that nograd cannot share; write those layers as a formula")
    random, params, rows = np.random.default_rng(0), twin.params, 3
    leaves = [x[[0, 1, 2] if len(x) >= rows else [0, -1, 0]] for x in twin.leaves]
    leaves = [x * torch.from_numpy(random.uniform(0.9, 1.1, x.shape)).to(x) if x.is_floating_point() else x for x in leaves]
    leaves = [x.float().to(x) for x in leaves]
    moved = _moved(params)
    moved[uses == 0] += random.normal(0, 1, np.sum(uses == 0))  # If one of them matters at all, it shows.
    singly = [twin.outputs(moved, [x[i : i + 1] for x in leaves]) for i in range(rows)]
    inputs = np.concatenate([x.float().reshape(rows, -1).numpy() for x in leaves], axis=1)
    got = model.predict(moved, inputs.reshape(rows, *model.input)).reshape(rows, -1)
    if not _agree(got, np.array([np.concatenate([y.ravel() for y in sample]) for sample in singly])):
        lost = [name for name, t in twin.tensors.items() if not uses[t.slice].all()]
        cause = f"its trace lacks {', '.join(lost)}" if lost else "its trace depends on the example, or float32 is too coarse for it"
        raise ValueError(f"the module's outputs cannot be reproduced: {cause}; write that layer as a formula")
    for together, *apart in zip(twin.outputs(moved, leaves), *singly, strict=True):
        joined = [np.concatenate(apart, axis) for axis, n in enumerate(apart[0].shape) if n == 1] + [np.stack(apart)]
        if not any(_agree(together, y) for y in joined) and not all(_agree(together, y) for y in apart):
            raise ValueError("the module mixes the samples of a batch; expected each sample's output to depend on that sample alone")


def _agree(got: Floats, want: Floats) -> bool:
    largest = np.abs(want[np.isfinite(want)]).max(initial=0)
    return got.shape == want.shape and np.allclose(got, want, 1e-3, 1e-3 * largest, equal_nan=True)
