"""bindings/test.sh runs this on the oldest Python too, which has an older ArviZ."""

import importlib.metadata

import numpy as np
from packaging.requirements import Requirement

import nograd


def test_the_extra_asks_for_an_arviz_that_this_python_can_have() -> None:
    requirements = [Requirement(line) for line in importlib.metadata.requires("nograd") or []]
    (arviz,) = (r for r in requirements if r.name == "arviz" and r.marker and r.marker.evaluate({"extra": "arviz"}))
    assert importlib.metadata.version("arviz") in arviz.specifier


def test_draws_reach_arviz() -> None:
    chains = nograd.sample(lambda v: float(v @ v) / 2, start=np.zeros(2), steps=3000)
    data = chains.to_arviz()
    np.testing.assert_array_equal(data.posterior["params"], chains.draws)
    np.testing.assert_array_equal(data.sample_stats["loss"], chains.losses)
