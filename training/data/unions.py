"""Groups of numbers that have been joined in pairs."""

from collections import defaultdict


class Unions:
    def __init__(self) -> None:
        self._parents: dict[int, int] = {}

    def join(self, one: int, other: int) -> None:
        low, high = sorted((self._root(one), self._root(other)))
        self._parents[high] = low

    def groups(self, count: int) -> list[list[int]]:
        """Of the numbers below `count`, in order."""
        groups = defaultdict(list)
        for number in range(count):
            groups[self._root(number)].append(number)
        return list(groups.values())

    def _root(self, number: int) -> int:
        while (parent := self._parents.get(number, number)) != number:
            self._parents[number] = self._parents.get(parent, parent)
            number = parent
        return number
