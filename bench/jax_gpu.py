"""Times JAX on a generation of swing-up episodes, as BenchmarkSwingUp in package gpu does.

    python bench/jax_gpu.py [POPULATION]

Prints a line of JSON with the steps a second. A call starts with the mean on the host, and ends with the losses there.
"""

import json
import statistics
import sys
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import swingup

SIGMA, CALLS = 0.05, 5


def main(size: int) -> None:
    @jax.jit
    def losses(mean: Any, key: Any) -> Any:
        for_members, for_starts = jax.random.split(key)
        layers = swingup.unpack(mean + SIGMA * jax.random.normal(for_members, (size, swingup.PARAMETERS)))
        start = swingup.start(jnp.broadcast_to(jax.random.normal(for_starts, (4, 1, swingup.EPISODES)), (4, size, swingup.EPISODES)))
        return -jax.lax.fori_loop(0, swingup.STEPS, lambda _, state: swingup.step(jnp, layers, state), start)[-1].mean(1)

    times = []
    for seed in range(1 + CALLS):  # The first compiles.
        began = time.perf_counter()
        np.asarray(losses(np.zeros(swingup.PARAMETERS, "f4"), jax.random.key(seed)))
        times.append(time.perf_counter() - began)
    rate = round(size * swingup.EPISODES * swingup.STEPS / statistics.median(times[1:]))
    print(json.dumps({"model": "swingup", "population": size, "device": jax.devices()[0].device_kind, "steps_per_second": rate}))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4096)
