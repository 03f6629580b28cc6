"""Writes drawn.zip: random PyTorch modules, and graphs as other exporters write them, each with an input and ONNX Runtime's output.

    python drawn.py [SEED COUNT OUT.zip]
"""

import io
import logging
import pathlib
import random
import sys
import warnings
import zipfile

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import torch
import torch.nn.functional as F
from generate import Function
from onnx import TensorProto, helper, numpy_helper
from torch import nn

BATCH = 3
STORED = pathlib.Path(__file__).with_name("drawn.zip")


class Weighted(nn.Module):
    def __init__(self, function, *shape):
        super().__init__()
        self.function, self.weight = function, nn.Parameter(torch.randn(*shape))

    def forward(self, x):
        return self.function(x, self.weight)


def anywhere(r, shape):
    n, axis = shape[-1], r.randrange(1, len(shape) + 1)
    plain = [
        lambda x: F.leaky_relu(x, 0.3), lambda x: F.elu(x, 0.5), F.selu, F.celu, F.mish, F.hardswish, F.hardsigmoid, F.relu6, F.softsign,
        F.logsigmoid, F.tanhshrink, lambda x: F.gelu(x, approximate="tanh"), F.gelu, torch.erf, torch.atan, torch.cos, lambda x: 1 - x * -2,
        lambda x: x.clamp(min=-0.3), lambda x: (x.abs() + 1).log() / (x**2 + 1).sqrt(), lambda x: torch.where(x > 0.1, x, x.exp() - 2),
        lambda x: x.softmax(axis), lambda x: x.log_softmax(axis), lambda x: F.normalize(x, dim=axis), lambda x: x - x.amax(axis, keepdim=True),
        lambda x: x * x.sum(axis, keepdim=True).tanh(), lambda x: x.flip(axis), lambda x: torch.cat([x, -x], axis), lambda x: x.transpose(1, -1),
        lambda x: x[..., ::2], lambda x: x[:, -1:], lambda x: x.flatten(1), lambda x: x.roll(1, axis), lambda x: torch.maximum(x, x.sin()),
        lambda x: x - x.logsumexp(axis, keepdim=True), lambda x: x.unsqueeze(1).expand(-1, 2, *shape).flatten(1, 2), lambda x: x[:, [0, 0]],
        lambda x: F.glu(torch.cat([x, x * x], axis), axis), lambda x: x / (x.std(axis, keepdim=True, unbiased=False) + 1),
    ]  # fmt: skip
    return r.choice([
        *[lambda: Function(r.choice(plain))] * 5, lambda: nn.Linear(n, r.randint(2, 5), r.random() < 0.7), nn.ReLU, nn.PReLU,
        lambda: nn.LayerNorm(shape[-r.randint(1, len(shape)) :]), lambda: Weighted(lambda x, w: x * w + w, *shape),
        lambda: Weighted(lambda x, w: x @ w, n, 3), lambda: Function(lambda x, a, b: a(x) * b(x).sigmoid(), nn.Linear(n, 4), nn.Linear(n, 4)),
        lambda: Function(lambda x, a, b: (h := x + a(x)) + b(h) + x, nn.Linear(n, n), nn.Linear(n, n)),
    ])()  # fmt: skip


def on_sequences(r, shape):
    (steps, n), kind, both = shape, r.choice([nn.RNN, nn.GRU, nn.LSTM]), r.random() < 0.3
    recurrent = kind(n, 3, r.randint(1, 2), r.random() < 0.8, batch_first=True, bidirectional=both)
    future = torch.ones(steps, steps, dtype=torch.bool).triu(1) if r.random() < 0.5 else None
    heads = 2 - n % 2
    return r.choice([
        lambda: Function(lambda x, f: f(x)[0], recurrent), lambda: Function(lambda x, f: f(x)[0][:, -1], recurrent),
        lambda: Function(lambda x, f: (f(x)[1][0] if kind is nn.LSTM else f(x)[1])[-1], recurrent),
        lambda: Function(lambda x, f: f(x, x, x, attn_mask=future, need_weights=both)[0], nn.MultiheadAttention(n, heads, batch_first=True)),
        lambda: nn.TransformerEncoderLayer(n, heads, 5, batch_first=True, norm_first=both),
        lambda: Function(lambda x: F.scaled_dot_product_attention(*[x[:, None]] * 3, is_causal=both)[:, 0]),
        lambda: Weighted(lambda x, w: torch.cat([w.expand(x.shape[0], -1, -1), x], 1), 1, 1, n),
        lambda: nn.Conv1d(steps, 3, 2, padding="same"), lambda: nn.BatchNorm1d(steps), lambda: Function(lambda x: x @ x.transpose(1, 2)),
    ])()  # fmt: skip


def on_images(r, shape):
    c, pool = shape[0], {"kernel_size": r.randint(2, 3), "stride": 2, "padding": r.randint(0, 1), "ceil_mode": r.random() < 0.5}
    pads, mode = [r.randint(0, 1) for _ in range(4)], r.choice(["constant", "reflect", "replicate", "circular"])
    return r.choice([
        lambda: nn.Conv2d(c, 4, (2, 3), padding="same"), lambda: nn.Conv2d(c, 2, 3, 2, 1), lambda: nn.MaxPool2d(**pool),
        lambda: nn.AvgPool2d(**pool, count_include_pad=r.random() < 0.5), lambda: Function(lambda x: F.pad(x, pads, mode)),
        lambda: nn.BatchNorm2d(c), lambda: nn.InstanceNorm2d(c, affine=True), lambda: nn.GroupNorm(2 - c % 2, c), lambda: nn.Upsample(scale_factor=2),
        lambda: nn.AdaptiveMaxPool2d(1), lambda: Function(lambda x: x.permute(0, 2, 3, 1)), lambda: Function(lambda x: x.flatten(2)),
        lambda: Function(lambda x, f: x * f(x.mean((2, 3))).sigmoid()[..., None, None], nn.Linear(c, c)),
    ])()  # fmt: skip


def exported(r):
    x = torch.randn(BATCH, *r.choice([(5,), (4, 6), (5, 4), (2, 6, 5), (3, 7, 7)]))
    layers = []
    if x.dim() == 2 and r.random() < 0.5:
        x, layers = torch.randint(7, x.shape), [nn.Embedding(7, 4)]
    for _ in range(r.randint(2, 4)):
        shape = tuple(nn.Sequential(*layers).eval()(x).shape[1:])
        special = {2: on_sequences, 3: on_images}.get(len(shape), anywhere)
        layers.append(r.choice([special, anywhere])(r, shape))
    file, batch, net = io.BytesIO(), r.choice([1, BATCH, None]), nn.Sequential(*layers).eval()
    net(x)  # which refuses some shapes that the exporter takes
    if r.random() < 0.35:
        shapes = None if batch else [{0: torch.export.Dim("n")}]
        return torch.onnx.export(net, (x[:batch],), dynamo=True, dynamic_shapes=shapes, optimize=r.random() < 0.7, verbose=False).model_proto, x.numpy()
    axes = None if batch else {"x": {0: "n"}}
    torch.onnx.export(net, (x[:batch],), file, dynamo=False, opset_version=r.choice([11, 14, 17, 20]), input_names=["x"], dynamic_axes=axes)
    return onnx.load_from_string(file.getvalue()), x.numpy()


def written(shape, lines, outputs=("y",), **tensors):
    """Each line is an operator, its inputs, its outputs, and perhaps attributes. A tuple among the tensors is the shape of random ones."""
    nodes = []
    for op, inputs, made, *attributes in reversed(lines):
        domain = "ai.onnx.ml" if op in ("Scaler", "LinearClassifier", "Normalizer") else None
        nodes.append(helper.make_node(op, inputs.split(" "), made.split(), domain=domain, **dict(*attributes)))
    arrays = {name: np.random.randn(*t).astype("f4") if isinstance(t, tuple) else np.array(t) for name, t in tensors.items()}
    ports = [helper.make_tensor_value_info(name, TensorProto.INT64 if name == "label" else TensorProto.FLOAT, None) for name in outputs]
    source = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", *shape])
    graph = helper.make_graph(nodes, "net", [source], ports, [numpy_helper.from_array(a, name) for name, a in arrays.items()])
    opsets = [helper.make_opsetid("", 15), helper.make_opsetid("ai.onnx.ml", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8), np.random.randn(BATCH, *shape).astype("f4")


def other_exporters():
    last, first = {"perm": [0, 2, 3, 1]}, {"perm": [0, 3, 1, 2]}
    yield "channels-last", written((7, 6, 2), [
        ("Mul", "x s", "a"), ("Transpose", "a", "b", first), ("Conv", "b w", "c", {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
        ("AveragePool", "c", "d", {"kernel_shape": [2, 2], "auto_pad": "SAME_LOWER"}), ("Transpose", "d", "e", last), ("Add", "e bias", "f"),
        ("Reshape", "f flat", "g"), ("MatMul", "g v", "y"),
    ], s=(2,), w=(3, 2, 3, 3), bias=(3,), flat=[-1, 36], v=(36, 2))  # fmt: skip
    yield "time-first", written((4, 3), [
        ("Transpose", "x", "a", {"perm": [1, 0, 2]}), ("LSTM", "a w r b", "all h", {"hidden_size": 2, "direction": "reverse"}),
        ("Squeeze", "all one", "c"), ("Slice", "c end past zero", "d"), ("Squeeze", "d zero", "e"), ("Sum", "e e e", "y"),
    ], w=(1, 8, 3), r=(1, 8, 2), b=(1, 16), one=[1], zero=[0], end=[-1], past=[2**63 - 1])  # fmt: skip
    yield "images-of-one-pixel", written((1, 1, 4), [
        ("Sub", "x mean", "a"), ("Conv", "a w b", "c"), ("Flatten", "c", "d"), ("Gemm", "v d u", "e", {"transB": 1, "alpha": 0.5}), ("Transpose", "e", "y"),
    ], mean=(1, 1, 1, 4), w=(5, 1, 1, 4), b=(5,), v=(2, 5), u=(2, 1))  # fmt: skip
    yield "linear-classifier", written((2,), [
        ("Scaler", "x", "a", {"offset": [1.0, -2.0], "scale": [0.5, 3.0]}),
        ("LinearClassifier", "a", "label p", {"coefficients": [0.1, 0.2, -0.3, 0.4, 0.5, -0.1], "intercepts": [0.0, 1.0, 2.0], "classlabels_ints": [0, 1, 2], "post_transform": "SOFTMAX"}),
        ("Normalizer", "p", "y", {"norm": "L1"}),
    ], ("label", "y"))  # fmt: skip
    yield "two-classes", written((3,), [
        ("MatMul", "x w", "a"), ("Sigmoid", "a", "p"), ("Sub", "one p", "q"), ("Concat", "q p", "y", {"axis": 1}), ("ArgMax", "y", "label", {"axis": 1}),
    ], ("label", "y"), w=(3, 1), one=np.float32(1))  # fmt: skip
    yield "softmax-of-one-pixel", written((3, 1, 1), [("Conv", "x w", "a"), ("Softmax", "a", "b", {"axis": 1}), ("Flatten", "b", "y")], w=(4, 3, 1, 1))
    yield "one-against-the-rest", written((2,), [
        ("LinearClassifier", "x", "label p", {"coefficients": [0.1, 2.0, -3.0, 0.4], "intercepts": [0.0, 1.0], "classlabels_ints": [0, 1], "post_transform": "LOGISTIC"}),
        ("Normalizer", "p", "y", {"norm": "L1"}),
    ], ("label", "y"))  # fmt: skip
    yield "whole-numbers", written((4,), [
        ("Greater", "x half", "a"), ("Where", "a seven three", "b"), ("Div", "b two", "c"), ("Cast", "c", "y", {"to": TensorProto.FLOAT}),
    ], half=np.float32(0.5), seven=[7], three=[3], two=[2])  # fmt: skip
    yield "shared-and-masked", written((3, 3), [
        ("Mul", "x mask", "a"), ("Mul", "a cell.gain", "b"), ("Sin", "b", "c"), ("Mul", "c cell.gain", "d"), ("Sigmoid", "gate", "g"), ("Mul", "d g", "y"),
    ], mask=np.tril(np.ones((3, 3), "f4")), gate=(3,), **{"cell.gain": (3, 3)})  # fmt: skip
    yield "refused-RNN", written((1, 3), [("RNN", "x w r", "y", {"hidden_size": 2})], w=(1, 2, 3), r=(1, 2, 2))
    yield "refused-size", written((3,), [
        ("Shape", "x", "s"), ("Gather", "s zero", "n"), ("Cast", "n", "f", {"to": TensorProto.FLOAT}), ("Div", "x f", "y"),
    ], zero=[0])  # fmt: skip
    yield "refused-Softmax", written((3,), [("Softmax", "x", "y", {"axis": 0})])
    yield "refused-Reshape", written((2, 3), [("Transpose", "x", "a", {"perm": [1, 0, 2]}), ("Reshape", "a rows", "y")], rows=[-1, 6])


def parsed(opset, ports, text, *shape):
    """A graph in ONNX's own syntax."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> net {ports} {text}')
    return model, np.random.randn(BATCH, *shape).astype("f4")


def with_tensors(found, **shapes):
    found[0].graph.initializer.extend(numpy_helper.from_array(np.random.randn(*s).astype("f4"), name) for name, s in shapes.items())
    return found


def loops_and_cells():
    steps = "(float[n, 4, 3] x) => (float[a, b, c] y)"
    yield "loop-with-condition", with_tensors(parsed(17, steps, """<int64 most = {1000}, bool yes = {1}, int64 three = {3}, int64 zero = {0}> {
        first = Gather<axis=1>(x, zero)
        last, all = Loop(most, yes, first) <body = step (int64 i, bool on, float[n, 3] h) => (bool more, float[n, 3] next, float[n, 3] kept) {
            row = Gather<axis=1>(x, i)  a = Gemm(h, w, row)  next = Tanh(a)  kept = Neg(next)  more = Less(i, three) }>
        y = Transpose<perm=[1, 0, 2]>(all) }""", 4, 3), w=(3, 3))  # fmt: skip
    yield "loop-with-a-list", with_tensors(parsed(17, steps, """<int64 most = {4}> {
        rows = SplitToSequence<axis=1, keepdims=0>(x)  none = SequenceEmpty()
        all = Loop(most, "", none) <body = step (int64 i, bool on, seq(float[n, 3]) sofar) => (bool more, seq(float[n, 3]) longer) {
            row = SequenceAt(rows, i)  a = MatMul(row, w)  longer = SequenceInsert(sofar, a)  more = Identity(on) }>
        y = ConcatFromSequence<axis=1, new_axis=1>(all) }""", 4, 3), w=(3, 3))  # fmt: skip
    yield "scan-backwards", with_tensors(parsed(17, steps, """<int64[1] three = {3}> {
        batch = Shape<end=1>(x)  size = Concat<axis=0>(batch, three)  first = ConstantOfShape(size)
        last, y = Scan(first, x) <num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1], scan_output_axes=[2], scan_output_directions=[1],
            body = step (float[n, 3] h, float[n, 3] row) => (float[n, 3] next, float[n, 3] kept) { a = MatMul(h, w)  next = Add(a, row)  kept = Sin(next) }> }""",
        4, 3), w=(3, 3))  # fmt: skip
    for name, gates, more, text in [
        ("gru-reset-first", 3, {}, 'all, h = GRU<hidden_size=2, direction="bidirectional">(t, w, r, b)'),
        ("rnn-of-relu", 1, {}, 'all, h = RNN<hidden_size=2, direction="bidirectional", activations=["Relu", "Tanh"], clip=0.7>(t, w, r, b)'),
        ("lstm-last-cell", 4, {"p": (2, 6), "s": (2, 1, 2)}, """batch = Shape<end=1>(x)  size = Concat<axis=0>(batch, one)  first = Expand(s, size)
            all, last, h = LSTM<hidden_size=2, direction="bidirectional">(t, w, r, b, "", first, first, p)"""),
    ]:
        text = f"<int64[1] one = {{1}}> {{ t = Transpose<perm=[1, 0, 2]>(x)  {text}  y = Transpose<perm=[1, 0, 2]>(h) }}"
        yield name, with_tensors(parsed(17, steps, text, 4, 3), w=(2, 2 * gates, 3), r=(2, 2 * gates, 2), b=(2, 4 * gates), **more)


def arithmetic():
    row = "(float[n, 40] x) => (float[n, m] y)"
    for name, tensors, text in [
        ("exact-division", "float c = {41}", "a = Mul(x, c)  b = Round(a)  d = Mul(b, c)  e = Identity(d)  f = Div(e, c)  y = Floor(f)"),
        ("small-values", "float c = {1e-8}", "a = Mul(x, c)  b = Sinh(a)  d = Asinh(b)  e = Atanh(d)  y = Div(e, c)"),
        ("running-sum", "int64 k = {-1}, float c = {99}", "a = CumSum(x, k)  b = Mul(a, c)  d = Exp(b)  e = IsInf(d)  y = Where(e, x, a)"),
        ("unsigned-constant", "uint32[1] u = {3}, uint64[1] v = {4}", "a = Cast<to=1>(u)  b = Cast<to=1>(v)  y = Sum(x, a, b)"),
    ]:
        yield name, parsed(18, row, f"<{tensors}> {{ {text} }}", 40)
    for name, tensors, text in [
        ("mean", "int64[1] axes = {1}", "b = ReduceMean(i, axes)"),
        ("padded", "int64[4] p = {0, 1, 0, 0}, int64 c = {7}", "a = Pad(i, p)  b = Div(a, c)"),
        ("table", "int64[3] t = {1, -3, 5}, int64 c = {2}, int64 n = {3}", "k = Mod<fmod=1>(i, n)  a = Gather(t, k)  b = Div(a, c)"),
        ("root", "float c = {0.5}", "a = Abs(i)  b = Pow(a, c)"),
        ("power", "int64 c = {3}, int64 n = {9}", "k = Mod(i, n)  b = Pow(c, k)"),
        ("bytes", "uint8 c = {128}, int8 d = {3}", "a = Cast<to=2>(i)  e = Sub(a, c)  f = Cast<to=3>(e)  b = Mul(f, d)"),
        ("truths", "", "t = Greater(x, x)  a = Relu(x)  b = CastLike(a, t)"),
        ("refused-Mul", "int64 c = {1000003}", "b = Mul(i, c)"),
        ("refused-Cast", "", "b = Cast<to=12>(i)"),
    ]:
        text = f"<float s = {{200}}{tensors and ', '}{tensors}> {{ w = Mul(x, s)  i = Cast<to=7>(w)  {text}  y = Cast<to=1>(b) }}"
        yield name if name.startswith("refused") else f"integer-{name}", parsed(18, row, text, 40)


def images():
    image = "(float[n, 4, 5, 3] x) => (float[n, c, h, w] y)"
    nearest = [("tf_half_pixel_for_nn", "floor"), ("half_pixel", "round_prefer_floor"), ("align_corners", "round_prefer_ceil"), ("asymmetric", "ceil")]
    for i, (mode, where, rounding) in enumerate([("nearest", *pair) for pair in nearest] + [("linear", where, "floor") for where, _ in nearest[1:]]):
        settings = f'mode="{mode}", coordinate_transformation_mode="{where}", nearest_mode="{rounding}"'
        yield f"resize-{i}", parsed(11, image, f"<float[0] r = {{}}, float[4] s = {{1, 1, 0.7, 2.5}}> {{ y = Resize<{settings}>(x, r, s) }}", 4, 5, 3)
    yield "resize-of-axes", parsed(18, image, '<int64[2] s = {7, 1}> { y = Resize<axes=[3, 2], mode="linear", coordinate_transformation_mode="pytorch_half_pixel">(x, "", "", s) }', 4, 5, 3)
    yield "resize-10", parsed(10, image, "<float[4] s = {1, 1, 0.7, 1.5}> { y = Resize(x, s) }", 4, 5, 3)
    yield "upsample", parsed(7, image, "{ y = Upsample<scales=[1.0, 1.0, 2.0, 3.0]>(x) }", 4, 5, 3)
    yield "norm-by-group", with_tensors(parsed(18, image, "{ y = GroupNormalization<num_groups=2>(x, s, b) }", 4, 5, 3), s=(2,), b=(2,))


def answer(model, x):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    port = session.get_inputs()[0]
    parts = np.split(x, BATCH) if port.shape[0] == 1 else [x]
    return np.concatenate([session.run(None, {port.name: part})[-1] for part in parts])


def main(seed=0, count=109, path=STORED):
    warnings.filterwarnings("ignore")
    logging.disable()
    onnxruntime.set_default_logger_severity(4)
    r = random.Random(int(seed))
    torch.manual_seed(int(seed))
    np.random.seed(int(seed))
    found = {name: (model, x, answer(model, x)) for name, (model, x) in [*other_exporters(), *loops_and_cells(), *arithmetic(), *images()]}
    while len(found) < int(count):
        try:
            model, x = exported(r)
            y = answer(model, x)
        except Exception:  # noqa: BLE001, S112 - The layers do not fit, or the exporter lacks one.
            continue
        if np.isfinite(y).all():
            found[f"torch{len(found)}"] = model, x, y
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, (model, x, y) in found.items():
            del model.graph.value_info[:]
            for part in (model, model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.initializer):
                part.ClearField("metadata_props")  # which hold the paths of source files
                part.ClearField("doc_string")
            archive.writestr(f"{name}.onnx", model.SerializeToString())
            archive.writestr(f"{name}.x", x.astype("<f4").tobytes())
            archive.writestr(f"{name}.y", y.astype("<f4").tobytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
