"""Waiting for the library's work, on the caller's thread: so Ctrl-C arrives, and a Python function's exception does."""

import dataclasses
import math
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from ctypes import c_int
from typing import Any

from ._library import Doubles, Handle, c, check

_RUNNING, _ASKING, _DONE = range(3)
_CANCELLED = 4  # a status


class NogradWarning(UserWarning):
    """A reason to doubt a result."""


@dataclasses.dataclass(frozen=True)
class Progress:
    """How far a search or a sampler has got. The loss is a generation's mean, or that of the first chain."""

    share: float
    evals: int
    seconds: float
    loss: float


Reporter = bool | Callable[[Progress], object] | None


def say(notes: Iterable[str], depth: int = 3) -> None:
    for note in notes:
        if note.startswith("warning: "):
            warnings.warn(note.removeprefix("warning: "), NogradWarning, stacklevel=depth)
        else:
            print("nograd:", note, file=sys.stderr)


class _Bar:
    """One line that is drawn over itself, which terminals and notebooks both understand."""

    drawn = False

    def __call__(self, p: Progress) -> None:
        line = f"{'#' * int(20 * p.share):-<20} {p.share:4.0%}  {p.evals:,} evaluations  {p.seconds:.0f} s  loss {p.loss:.5g}"
        print(f"\r{line:<78}", end="", file=sys.stderr, flush=True)
        self.drawn = True

    def erase(self) -> None:
        if self.drawn:
            print("\r" + " " * 78, end="\r", file=sys.stderr, flush=True)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or sys.stderr is not None and sys.stderr.isatty()


def _stop(job: Handle) -> None:
    """Cancels a job, and warns if it fails to save its work."""
    state, status = c_int(), c.cancel(job.number)
    while not status and state.value != _DONE:
        status = c.wait(job.number, 0.05, state)
    if status not in (0, _CANCELLED):
        warnings.warn(c.message().decode(errors="replace"), NogradWarning, stacklevel=5)


def finish(job: Handle, answer: Callable[[Doubles], Any] | None = None, progress: Reporter = False) -> None:
    """Returns once the job is done. After any exception it has stopped, and has saved what it can."""
    bar, state, due = _Bar(), c_int(), time.monotonic() + 0.5
    report = progress if callable(progress) else bar if progress or progress is None and _is_watched() else None
    try:
        while True:
            check(c.wait(job.number, 0.05, state))
            if state.value == _DONE:
                return
            if state.value == _ASKING and answer:
                found = answer(job.array("population"))
                (job.tell_metrics if isinstance(found, dict) else job.tell)(found)
            if report and time.monotonic() > due:
                p = job.describe()["progress"]
                report(Progress(p["share"], p["evals"], p["seconds"], math.nan if p["loss"] is None else p["loss"]))
                due = time.monotonic() + 0.25
    except BaseException:
        try:
            if state.value != _DONE:
                _stop(job)
        finally:
            job.free()
        raise
    finally:
        bar.erase()
