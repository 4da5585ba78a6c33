"""Shares, and how far a sample lets them be trusted."""

import numpy as np

from inspection.records import Record

_TAIL = 0.025


class Rate(Record):
    """In percent, with its exact (Clopper-Pearson) 95% confidence interval."""

    count: int
    of: int
    percent: float | None
    low: float
    high: float

    def __str__(self) -> str:
        if self.percent is None:
            return "not measured"
        bounds = f"{self.low:.3g} to {self.high:.3g}%"
        return f"{self.count} of {self.of}, {self.percent:.3g}% (95% confidence: {bounds})"


def rate(count: int, of: int) -> Rate:
    low, high = 1 - _upper_bound(of - count, of), _upper_bound(count, of)
    bounds = {"low": round(100 * low, 4), "high": round(100 * high, 4)}
    return Rate(count=count, of=of, percent=percent(count, of), **bounds)


def percent(part: float, whole: float) -> float | None:
    return round(100 * float(part / whole), 2) if whole else None


def _upper_bound(count: int, of: int) -> float:
    """The chance at which `count` or fewer would be seen in only 2.5% of samples."""
    if count == of:
        return 1.0
    seen = np.arange(count + 1)
    log_ways = np.append(0, np.cumsum(np.log((of - seen[:-1]) / seen[1:])))
    low, high = 0.0, 1.0
    for _ in range(40):
        chance = (low + high) / 2
        tail = np.exp(log_ways + seen * np.log(chance) + (of - seen) * np.log1p(-chance)).sum()
        low, high = (chance, high) if tail > _TAIL else (low, chance)
    return high
