"""The wide benchmark's clock. It gives medians, in milliseconds."""

import statistics
from collections.abc import Callable, Iterator

from loads import median_seconds

TIMES = 5

Timings = Iterator[tuple[str, float]]


def timed(action: Callable[[int], object], times: int = TIMES) -> float:
    return median_seconds(times, action) * 1e3


def time_after(prepare: Callable[[], object], action: Callable[[], object]) -> float:
    taken = []
    for _ in range(TIMES):
        prepare()
        taken.append(timed(lambda _: action(), 1))
    return statistics.median(taken)
