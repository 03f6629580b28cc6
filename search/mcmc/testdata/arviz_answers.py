"""Prints the table of diagnose_test.go, whose function series makes the same numbers as this one."""

import arviz
import numpy as np

# chains, draws, memory, shift, stretch, grain
CASES = [
    (4, 1000, 0.0, 0.0, 0.0, 1),
    (4, 301, 0.9, 0.0, 0.0, 1),
    (2, 500, -0.7, 0.0, 0.0, 1),
    (3, 200, 0.5, 0.4, 0.0, 1),
    (4, 400, 0.0, 0.0, 1.0, 1),
    (4, 250, 0.5, 0.0, 0.0, 400),
    (1, 999, 0.6, 0.0, 0.0, 1),
    (2, 4, 0.0, 0.0, 0.0, 1),
    (2, 13, 0.99, 0.0, 0.0, 1),
]


def series(chains: int, draws: int, memory: float, shift: float, stretch: float, grain: int) -> list[list[float]]:
    state, rows = 1, []
    for chain in range(chains):
        x, row = 0, []
        for _ in range(draws):
            state = state * 48271 % 2147483647
            x = int(memory * x) + state % 1001 - 500
            row.append(int(x / grain) * (1 + stretch * chain) + int(1000 * shift) * chain)
        rows.append(row)
    return rows


if __name__ == "__main__":
    for case in CASES:
        a = np.array(series(*case))
        answers = arviz.ess(a, method="bulk"), arviz.ess(a, method="tail", prob=(0.05, 0.95)), arviz.rhat(a)
        print(f"{{recipe{{{str(case)[1:-1]}}}, {', '.join(f'{float(v):.10g}' for v in answers)}}},")
