"""Prints a table of jobs from the tutorial, done by nograd with its defaults and by the usual tools. run.py calls it."""

import pathlib
import warnings
from typing import Any

import arviz
import cma
import emcee
import jax
import jax.numpy as jnp
import nograd
import numpy as np
import numpyro
import numpyro.distributions as dist
from page import duration, table, timed, versions
from scipy.optimize import least_squares

EXAMPLES = pathlib.Path(__file__).resolve().parents[2] / "examples"
Array = Any


def row(tool: str, seconds: float, result: str) -> list[str]:
    return [tool, duration(1e6 * seconds), result]


def curve() -> list[list[str]]:
    model, data = EXAMPLES / "decay/decay.yaml", EXAMPLES / "decay/counts.csv"
    x, y = np.loadtxt(data, delimiter=",", skiprows=1).T
    units, start, bounds = np.array([1000, 1e-9, 250]), np.ones(3), ([-np.inf, 1e-6, 0], [np.inf, np.inf, 2])

    def residuals(scaled: Array) -> Array:
        height, lifetime, background = scaled * units
        return height * np.exp(-x / lifetime) + background - y

    def loss(scaled: Array) -> float:
        return float(np.mean(residuals(scaled) ** 2))

    tools = {
        "nograd": lambda: nograd.search(nograd.Problem(model, data, target="count"), progress=False).loss,
        "pycma, one descent": lambda: loss(cma.fmin2(loss, start, 0.3, {"bounds": bounds, "verbose": -9, "verb_log": 0, "seed": 1})[0]),
        "SciPy's `least_squares`": lambda: loss(least_squares(residuals, start, bounds=bounds).x),
    }
    runs = {tool: timed(job) for tool, job in tools.items()}
    return [row(tool, seconds, f"A loss of {least:.5g}") for tool, (seconds, least) in runs.items()]


def posterior() -> list[list[str]]:
    """Each tool returns chains × draws × parameters."""
    model, data = EXAMPLES / "doses/model.yaml", EXAMPLES / "doses/doses.csv"
    x, y = np.loadtxt(data, delimiter=",", skiprows=1).T

    def hill() -> None:
        top = numpyro.sample("top", dist.Normal(100, 50))
        log_ec50 = numpyro.sample("log_ec50", dist.Normal(-16, 3))
        slope = numpyro.sample("slope", dist.Uniform(0.2, 5))
        noise = numpyro.sample("noise", dist.Exponential(0.1))
        numpyro.sample("y", dist.Normal(top * jax.nn.sigmoid(slope * (np.log(x) - log_ec50)), noise), obs=y)

    @jax.jit
    def nuts(key: Array) -> Array:
        kernel = numpyro.infer.NUTS(hill, init_strategy=numpyro.infer.init_to_median)
        chain = numpyro.infer.MCMC(kernel, num_warmup=1000, num_samples=5000, progress_bar=False)
        chain.run(key)
        return jnp.stack(list(chain.get_samples().values()), -1)

    def log_density(walkers: Array) -> Array:
        top, log_ec50, slope, noise = walkers.T
        mean = top[:, None] / (1 + np.exp(slope[:, None] * (log_ec50[:, None] - np.log(x))))
        likelihood = -0.5 * np.sum((y - mean) ** 2, 1) / noise**2 - len(y) * np.log(np.abs(noise))
        prior = -0.5 * ((top - 100) / 50) ** 2 - 0.5 * ((log_ec50 + 16) / 3) ** 2 - 0.1 * noise
        return np.where((slope > 0.2) & (slope < 5) & (noise > 0), likelihood + prior, -np.inf)

    def ensemble() -> Array:
        sampler = emcee.EnsembleSampler(64, 4, log_density, vectorize=True)
        sampler.run_mcmc(np.random.default_rng(1).normal([90, -17, 1.3, 5], 0.1, (64, 4)), 5000)
        return sampler.get_chain(discard=500).swapaxes(0, 1)

    tools = {
        "nograd": lambda: nograd.sample(nograd.Problem(model, data, target="response"), progress=False).draws,
        "NumPyro's NUTS": lambda: np.stack([nuts(jax.random.key(chain)) for chain in range(4)]),
        "emcee, vectorized": ensemble,
    }
    rows = []
    for tool, job in tools.items():
        seconds, draws = timed(job)
        effective = min(float(arviz.ess(draws[..., i].astype("f8"))) for i in range(draws.shape[-1]))
        rows.append(row(tool, seconds, f"{round(effective / seconds, -2):,.0f} effective draws a second"))
    return rows


def policy() -> list[list[str]]:
    """Evaluates one population of pendulum policies, which is nearly all of a search's time."""
    members, episodes, steps = 256, 16, 200
    problem = nograd.Problem(EXAMPLES / "simulators/pendulum.yaml", episodes=episodes)
    population = np.stack([problem.model.init(seed=seed) for seed in range(members)])

    def mean_loss(theta: Array, start: Array) -> Array:
        tensors = [theta[tensor.slice].reshape(tensor.shape) for tensor in problem.model.tensors.values()]

        def step(_: int, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            angle, spin, total = state
            out = jnp.stack([jnp.cos(angle), jnp.sin(angle), spin], -1)
            for weight, bias in zip(tensors[::2], tensors[1::2], strict=True):
                out = jnp.tanh(out @ weight.T + bias)
            torque, lean = 2 * out[:, 0], (angle + jnp.pi) % (2 * jnp.pi) - jnp.pi
            total += lean**2 + 0.1 * spin**2 + 0.001 * torque**2
            spin = jnp.clip(spin + 0.05 * (15 * jnp.sin(angle) + 3 * torque), -8, 8)
            return angle + 0.05 * spin, spin, total

        return jax.lax.fori_loop(0, steps, step, (jnp.pi * start[0], start[1], 0 * start[0]))[2].mean()

    batched = jax.jit(jax.vmap(mean_loss, (0, None)))
    start = np.random.default_rng(1).uniform(-1, 1, (2, episodes)).astype("f4")
    tools = {"nograd": lambda: problem.losses(population), "JAX, under `jit` and `vmap`": lambda: np.asarray(batched(population, start))}
    seconds = {tool: timed(job)[0] for tool, job in tools.items()}
    return [row(tool, took, f"{members * episodes * steps / took / 1e6:.0f} million steps a second") for tool, took in seconds.items()]


def main() -> None:
    warnings.simplefilter("ignore")
    lines = []
    for name, job in (("A curve", curve), ("A posterior", posterior), ("A policy", policy)):
        lines += [[name if i == 0 else "", *cells] for i, cells in enumerate(job())]
    print(table(["Job", "Tool", "Time", "Result"], lines) + versions("scipy", "cma", "numpyro", "emcee", "jax"), end="")


if __name__ == "__main__":
    main()
