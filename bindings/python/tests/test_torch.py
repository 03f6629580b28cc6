import pickle

import numpy as np
import pytest
import torch
from torch import nn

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


def test_what_cannot_go_back_is_refused():
    layer, x = nn.Linear(3, 3), torch.randn(1, 3)
    with pytest.raises(ValueError, match="several layers use 0.weight"):
        nograd.from_torch(nn.Sequential(layer, nn.Tanh(), layer), x)
    with pytest.raises(ValueError, match="original0"):
        nograd.from_torch(nn.utils.parametrizations.weight_norm(nn.Linear(3, 3)), x)
