from typing import Any

from numpy.typing import ArrayLike

from ._library import Doubles, Handle, mask, split_sigma, unpickle


class Strategy:
    """An evolution strategy for a loop of your own: `ask`, evaluate, `tell`. It can be pickled between generations.

    The options are `population`, `sigma`, `lr` and `seed`. With `evals`, the budget that you mean to spend, the learning rate
    of openes and pgpe falls to zero over it. A bound or `sigma` is a number or a vector, and `integer` and `freeze` are masks.
    """

    def __init__(
        self,
        algo: str,
        start: ArrayLike,
        *,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        integer: ArrayLike | None = None,
        freeze: ArrayLike | None = None,
        **options: Any,
    ) -> None:
        self._budget = options.get("evals")
        arrays = {"start": start, "lower": lower, "upper": upper, "sigma": split_sigma(options)}
        arrays |= {"frozen": mask("freeze", freeze), "integer": mask("integer", integer)}
        self._handle = Handle.make("strategy", None, {"algo": algo, "float64": True, **options}, arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle, (Strategy._restore, self._budget, self._handle.array("checkpoint"))

    @classmethod
    def _restore(cls, budget: int | None, checkpoint: ArrayLike) -> "Strategy":
        strategy = cls.__new__(cls)
        strategy._budget = budget
        strategy._handle = Handle.make("strategy", None, {"evals": budget, "float64": True}, {"checkpoint": checkpoint})
        return strategy

    def ask(self) -> Doubles:
        """Returns the next generation, a member in each row. It is the same until `tell`."""
        return self._handle.array("population")

    def tell(self, losses: ArrayLike) -> None:
        """Takes each member's loss. Lower is better, and NaN ranks last."""
        self._handle.tell(losses)

    @property
    def best(self) -> Doubles:
        """The vector that the strategy recommends."""
        return self._handle.array("best")

    @property
    def sigma(self) -> float:
        """The typical deviation of members in one parameter."""
        return float(self._handle.array("sigma"))

    @property
    def evals(self) -> int:
        """The number of losses told so far."""
        return int(self._handle.array("evals"))
