from typing import Any

from numpy.typing import ArrayLike

from ._library import Floats, Handle


class Strategy:
    """An evolution strategy for a loop of your own: `ask`, evaluate, `tell`. It can be pickled between generations.

    The options are `population`, `sigma`, `lr` and `seed`. With `evals`, the budget that you mean to spend, the learning rate
    of openes and pgpe falls to zero over it. A bound is a number or a vector, and `freeze` is a mask.
    """

    def __init__(
        self,
        algo: str,
        start: ArrayLike,
        *,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        freeze: ArrayLike | None = None,
        **options: Any,
    ) -> None:
        self._budget = options.get("evals")
        self._handle = Handle.make(
            "strategy", None, {"algo": algo, **options}, {"start": start, "lower": lower, "upper": upper, "frozen": freeze}
        )

    def __getstate__(self) -> tuple[Any, ...]:
        return self._budget, self._handle.array("checkpoint")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._budget, self._handle = state[0], Handle.make("strategy", None, {"evals": state[0]}, {"checkpoint": state[1]})

    def ask(self) -> Floats:
        """Returns the next generation, a member in each row. It is the same until `tell`."""
        return self._handle.array("population")

    def tell(self, losses: ArrayLike) -> None:
        """Takes each member's loss. Lower is better, and NaN ranks last."""
        self._handle.tell(losses)

    @property
    def best(self) -> Floats:
        """The vector that the strategy recommends."""
        return self._handle.array("best")

    @property
    def sigma(self) -> float:
        """The typical deviation of members in one parameter."""
        return float(self._handle.array("sigma"))

    @property
    def evals(self) -> int:
        return int(self._handle.array("evals"))
