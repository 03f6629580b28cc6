"""The equations of models/swingup.yaml for the peers. xp is torch or jax.numpy, and arrays are members × episodes."""

import math
from typing import Any

STEPS, EPISODES = 1000, 16
LAYERS = ((5, 64), (64, 64), (64, 1))
PARAMETERS = sum((inputs + 1) * outputs for inputs, outputs in LAYERS)

Array = Any
State = tuple[Array, Array, Array, Array, Array]


def unpack(members: Array) -> list[tuple[Array, Array]]:
    """Returns each layer's weights and biases, from a row for each member."""
    layers, at = [], 0
    for inputs, outputs in LAYERS:
        weights = members[:, at : (at := at + inputs * outputs)].reshape(-1, outputs, inputs)
        layers.append((weights.swapaxes(1, 2), members[:, None, at : (at := at + outputs)]))
    return layers


def start(noise: Array) -> State:
    """Takes four arrays of standard normal numbers. The last of the state is the return."""
    x, v, angle, spin = 0.2 * noise
    return x, v, angle + math.pi, spin, 0 * x


def step(xp: Any, layers: list[tuple[Array, Array]], state: State) -> State:
    x, v, angle, spin, total = state
    s, c = xp.sin(angle), xp.cos(angle)
    out = xp.stack([x, v, c, s, spin], -1)
    for weights, biases in layers:
        out = xp.tanh(out @ weights + biases)
    push = 10 * out[..., 0] - 0.1 * v
    cart = (4 * push + 14.73 * s * c - 0.6 * spin**2 * s) / (4 - 1.5 * c**2)
    pole = (6 * push * c + 58.92 * s - 0.9 * spin**2 * s * c) / (2.4 - 0.9 * c**2)
    x, angle = x + 0.01 * v, angle + 0.01 * spin
    return x, v + 0.01 * cart, angle, spin + 0.01 * pole, total + (xp.cos(angle) + 1) / 2 * xp.cos(x / 2.4 * math.pi / 2)
