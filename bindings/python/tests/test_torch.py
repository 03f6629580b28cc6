import pickle

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils import _pytree as pytree

import nograd


class Unruly(nn.Module):
    """Its parameters are in another order than their use. One is transposed, one is unused, and the GRU has no bias."""

    def __init__(self):
        super().__init__()
        self.head, self.unused = nn.Linear(3, 2), nn.Linear(2, 2)
        self.matrix, self.gain = nn.Parameter(torch.randn(4, 4)), nn.Parameter(torch.ones(2))
        self.gru = nn.GRU(4, 3, batch_first=True, bias=False)
        self.register_buffer("offset", torch.randn(5, 4))

    def forward(self, x):
        return self.head(self.gru((x + self.offset) @ self.matrix)[0][:, -1]) * self.gain


def cnn():
    net = nn.Sequential(nn.Conv1d(5, 4, 3), nn.BatchNorm1d(4), nn.PReLU(), nn.GroupNorm(2, 4), nn.Flatten(), nn.Linear(8, 2))
    net(3 * torch.randn(9, 5, 4) + 1)
    return net


def transformer():
    return nn.Sequential(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), nn.Flatten(), nn.Linear(20, 2))


@pytest.mark.filterwarnings("ignore::nograd.NogradWarning")
@pytest.mark.parametrize(("make", "frozen"), [(Unruly, "head"), (cnn, "1"), (transformer, "0.self_attn")])
def test_a_result_goes_straight_back(make, frozen, tmp_path):
    torch.manual_seed(0)
    net, x, y = make().eval(), torch.randn(16, 5, 4), torch.randn(16, 2)
    model, start = nograd.from_torch(net, x[:1], loss="mse")
    assert np.array_equal(start, nn.utils.parameters_to_vector(net.parameters()).detach())
    before = {name: p.clone() for name, p in net.named_parameters()}
    problem = nograd.Problem(pickle.loads(pickle.dumps(model)), x, y)
    result = nograd.search(problem, start, algo="openes", evals=3000, freeze=frozen, out=tmp_path)
    assert np.array_equal(nograd.open_run(tmp_path, model).best, result.best)
    nn.utils.vector_to_parameters(torch.from_numpy(result.best), net.parameters())
    assert nn.functional.mse_loss(net(x), y).item() == pytest.approx(result.loss, 1e-4)
    assert result.loss == problem(result.best) == problem.losses([result.best])[0] < problem(start)
    for name, p in net.named_parameters():
        assert torch.equal(p, before[name]) == name.startswith((frozen + ".", "unused")), name


class Holder(nn.Module):
    """A function of this module and its inputs. A tuple among its parts is the shape of a parameter."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, nn.Parameter(0.5 * torch.randn(part)) if isinstance(part, tuple) else part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def looped(m, x):
    h = m.first.expand(len(x), -1).tanh()
    for step in x.unbind(1):
        h = m.cell(step, h)
    return h


def tied():
    net = Holder(lambda m, x: m.head(m.table(x).mean(1)), table=nn.Embedding(7, 3), head=nn.Linear(3, 7))
    net.head.weight = net.table.weight
    return net


def stateful(m, x, state):
    y, (h, c) = m.lstm(x, tuple(part.transpose(0, 1) for part in state))
    return {"y": y[:, -1], "state": (h, c)}


def rand(*shape):
    return torch.rand(4, *shape)


ORDINARY = {
    "decay": lambda: (Holder(lambda m, x: m.a * torch.exp(-m.k * x), a=(), k=(1,)), rand()),
    "slight": lambda: (Holder(lambda m, x: m.k * x + 1e-6 * m.k**2, k=(3,)), rand(3)),
    "entry": lambda: (Holder(lambda m, x: m.f(x) + 1e-6 * x * m.f.bias[0], f=nn.Linear(3, 3)), rand(3)),
    "cell": lambda: (Holder(looped, cell=nn.GRUCell(2, 3), first=(1, 3)), rand(5, 2)),
    "tied": lambda: (tied(), torch.randint(7, (4, 2))),
    "twice": lambda: (Holder(lambda m, x: m.f(m.f(x)), f=nn.Sequential(nn.Conv2d(2, 2, 3, 2, 1), nn.BatchNorm2d(2), nn.LayerNorm(1))), rand(2, 2, 2)),
    "convolution": lambda: (Holder(lambda m, x: m.f(m.f(x).relu()), f=nn.Conv1d(2, 2, 3, padding=1, groups=2)), rand(2, 5)),
    "siamese": lambda: (Holder(lambda m, a, b: m.f(a)[0] - m.f(b)[0], f=nn.LSTM(2, 3, batch_first=True)), (rand(4, 2), rand(4, 2))),
    "weight norm": lambda: (nn.utils.parametrizations.weight_norm(nn.Linear(3, 3)), rand(3)),
    "older weight norm": lambda: (nn.utils.weight_norm(nn.Linear(3, 3)), rand(3)),
    "checked": lambda: (Holder(lambda m, x: torch.distributions.Normal(m.f(x), m.s.exp()).log_prob(x), f=nn.Linear(3, 3), s=(3,)), rand(3)),
    "spectral norm": lambda: (nn.utils.parametrizations.spectral_norm(nn.Conv1d(3, 2, 2)), rand(3, 4)),
    "actor": lambda: (Holder(lambda m, x: (m.f(x), m.s.exp(), m.s.expand(len(x), 3), m.f(x).argmax(1)), f=nn.Linear(2, 3), s=(3,)), rand(2)),
    "ignored": lambda: (Holder(lambda m, t, x, u: m.f(x) * u[:, None], f=nn.Linear(3, 2)), (rand(2), rand(3), rand())),
    "dict": lambda: (Holder(lambda m, x: m.f(x["b"]) + x["a"], f=nn.Linear(3, 2)), {"a": rand(2), "b": rand(3)}),
    "states": lambda: (Holder(stateful, lstm=nn.LSTM(2, 3, 2, batch_first=True)), (rand(4, 2), (rand(2, 3), rand(2, 3)))),
    "double": lambda: (Holder(lambda m, x: m.f(x + torch.ones(3, dtype=torch.float64)), f=nn.Linear(3, 2)).double(), rand(3).double()),
    "frozen": lambda: (transformer().requires_grad_(False), rand(5, 4)),
}


@pytest.mark.parametrize(
    "function",
    [lambda m, x: x * min(m.g, 5.0), lambda m, x: x + int(m.g), lambda m, x: x * m.g if x.max() < 4 else x, lambda m, x: x * m.g.data.clamp_(-5, 5)],
)
def test_what_a_trace_would_fix_is_refused_with_its_line(function):
    with pytest.raises(ValueError, match="test_torch.py"):
        nograd.from_torch(Holder(function, g=()), rand(3))


def check_any_vector(name):
    torch.manual_seed(0)
    net, example = ORDINARY[name]()
    with torch.no_grad():
        model, start = nograd.from_torch(net.eval(), example)
        moved = torch.from_numpy(start) + 0.3 * torch.randn(len(start))
        nn.utils.vector_to_parameters(moved.to(next(net.parameters())), net.parameters())
        arguments = example if isinstance(example, tuple) else (example,)
        for i in range(4):
            sample = pytree.tree_map(lambda x, i=i: x[i : i + 1], arguments)
            x, y = (torch.cat([part.flatten().float() for part in pytree.tree_leaves(tree)]) for tree in (sample, net(*sample)))
            np.testing.assert_allclose(model.act(moved, x.reshape(model.input)).ravel(), y, atol=1e-5)
    assert "e-19" not in model.text and (name != "slight" or "** 2" in model.text)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_module_agrees_at_any_vector(name):
    check_any_vector(name)


@pytest.mark.parametrize("name", ["decay", "cell", "tied", "ignored"])
def test_the_current_exporter_serves_if_the_older_one_is_gone(name, monkeypatch):
    monkeypatch.setattr(nograd._torch, "_export_by_tracing", None)
    check_any_vector(name)


def test_what_cannot_be_reproduced_is_refused():
    with pytest.raises(ValueError, match="batch"):
        nograd.from_torch(Holder(lambda m, x: m.f(x - x.mean(0)), f=nn.Linear(3, 3)), rand(3))
    with pytest.raises(ValueError, match="returns a Normal"):
        nograd.from_torch(Holder(lambda m, x: torch.distributions.Normal(m.f(x), 1), f=nn.Linear(3, 3)), rand(3))
