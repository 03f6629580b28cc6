"""Checks the installed Python package.

    python package.py CASE DRIVER COMPILATIONS   with a driver, which is the stand-in
    python package.py CASE                       with none
"""

import ctypes
import sys

import nograd
import numpy as np

case = sys.argv[1]
x, y, params, want = (np.load(f"{case}/{name}.npy") for name in ("x", "y", "params", "loss"))


def check(device):
    problem = nograd.Problem(f"{case}/model.yaml", x, y, device=device, memory="4MiB")
    np.testing.assert_allclose(problem.losses(params), want, 1e-5)


check("cpu")
if len(sys.argv) > 2:
    check("cuda")
    counters = (ctypes.c_int64 * 16)()
    ctypes.CDLL(sys.argv[2]).standin_counters(counters)
    launches, compilations = counters[3], counters[5]
    assert launches > 0 and compilations == int(sys.argv[3]), list(counters)
else:
    try:
        check("cuda")
    except RuntimeError as error:
        assert "no NVIDIA driver" in str(error), error
    else:
        sys.exit("there is no driver, but cuda works")
