"""Losses of neural networks, evolution strategies and MCMC, without gradients. The manual is docs/python.md."""

from ._jobs import NogradWarning, Progress
from ._library import version
from ._model import Model, Tensor
from ._problem import Problem
from ._runs import Chains, Result, open_run, resume, sample, search
from ._strategy import Strategy
from ._torch import from_torch

__all__ = [
    "Chains",
    "Model",
    "NogradWarning",
    "Problem",
    "Progress",
    "Result",
    "Strategy",
    "Tensor",
    "from_torch",
    "open_run",
    "resume",
    "sample",
    "search",
    "version",
]
