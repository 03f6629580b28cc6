"""Exports small PyTorch models into this folder, each with an input and its float64 output."""

import pathlib
import warnings

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


class Function(nn.Module):
    def __init__(self, function, *modules):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(modules)

    def forward(self, x):
        return self.function(x, *self.parts)


def activations():
    acts = [nn.ReLU(), nn.LeakyReLU(), nn.ELU(), nn.GELU(), nn.SiLU(), nn.Sigmoid(), nn.Softplus(), nn.Tanh()]
    acts += [Function(torch.sin), nn.Dropout(), Function(lambda x: x + (x > 0).to(x.dtype))]
    layers = [module for i, act in enumerate(acts) for module in (nn.Linear(4, 4, bias=i % 3 > 0), act)]
    return nn.Sequential(*layers, nn.Softmax(-1))


def images():
    mean, std = torch.tensor([0.5, -1.0]).view(2, 1, 1), torch.tensor([2.0, 3.0]).view(1, 2, 1, 1)
    return nn.Sequential(
        Function(lambda x: (x - mean) / std),
        nn.Conv2d(2, 4, (3, 2), padding=(1, 0), dilation=(1, 2)),
        nn.ReLU(),
        nn.BatchNorm2d(4),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(4, 6, 3, padding="same", groups=2, bias=False),
        nn.AvgPool2d(3, 2, 1),
        Function(lambda x: x.view(x.size(0), -1)),
        nn.Linear(36, 3),
    )


def residual():
    def block(x, a, norm, b, shortcut):
        return F.relu(shortcut(x) + b(F.relu(norm(a(x)))))

    return nn.Sequential(
        Function(block, nn.Conv1d(3, 4, 3, 2, 1), nn.BatchNorm1d(4), nn.Conv1d(4, 4, 1), nn.Conv1d(3, 4, 1, 2)),
        Function(block, nn.Conv1d(4, 4, 3, 1, 1), nn.BatchNorm1d(4), nn.Conv1d(4, 4, 1), nn.Identity()),
        nn.AdaptiveAvgPool1d(1),
        nn.Flatten(),
        nn.Linear(4, 1),
    )


def tokens():
    body = nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 6), nn.GELU(), nn.Linear(6, 4))
    return nn.Sequential(Function(lambda x, f: x + f(x), body), Function(lambda x: x.mean(2) * 0.5))


def export(net, x, path, variant):
    dynamic = {"dynamic_axes": {"x": {0: "n"}}, "input_names": ["x"]}
    options = {"dynamo": False, "opset_version": variant, **dynamic}
    if isinstance(variant, str):
        options = {"dynamo": True, "optimize": variant == "dynamo"}
    torch.onnx.export(net, (x,), path, verbose=False, **options)
    if isinstance(variant, str):  # Its notes on each node hold the paths of source files.
        import onnx

        model = onnx.load(path)
        for part in (model, model.graph, *model.graph.node, *model.graph.value_info, *model.graph.input, *model.graph.output):
            part.ClearField("metadata_props")
        pathlib.Path(f"{path}.data").unlink(missing_ok=True)
        onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data", size_threshold=128)


def main():
    warnings.filterwarnings("ignore")
    here = pathlib.Path(__file__).parent
    for make, shape in ((activations, (4,)), (images, (2, 9, 8)), (residual, (3, 7)), (tokens, (3, 4))):
        torch.manual_seed(0)
        net, x, name = make(), torch.randn(5, *shape), make.__name__
        with torch.no_grad():
            for parameter in net.parameters():
                parameter.mul_(2).add_(0.1 * torch.randn_like(parameter))
            net.train()(2 * x + 1)
            for variant in (9, 13, 20, "dynamo", "unoptimized"):
                export(net.eval(), x[:2], here / f"{name}-{variant}.onnx", variant)
            np.save(here / f"{name}-x.npy", x.numpy())
            np.save(here / f"{name}-y.npy", net.double()(x.double()).numpy())
    branches = [nn.Sequential(nn.Conv2d(1, 2, 1, bias=False), nn.BatchNorm2d(2)) for _ in range(2)]
    spoilt = Function(lambda x, a, b: a(x) + b(x), *branches)
    spoilt(torch.randn(3, 1, 2, 2))
    export(spoilt.eval(), torch.zeros(1, 1, 2, 2), here / "spoilt.onnx", "dynamo")  # needs onnxscript 0.5.6
    lacking = [nn.ConvTranspose2d(1, 1, 1), Function(lambda x: x.cumsum(2))]
    export(nn.Sequential(nn.Softmax(0), *lacking), torch.zeros(1, 1, 5, 5), here / "lacking.onnx", 13)


if __name__ == "__main__":
    main()
