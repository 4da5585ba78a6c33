"""Boxes. x runs across the sensor, y along the travel; right and bottom edges are exclusive."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return max(self.right - self.left, 0)

    @property
    def height(self) -> int:
        return max(self.bottom - self.top, 0)

    @property
    def area(self) -> int:
        return self.width * self.height

    def grown(self, by_px: int) -> "Box":
        return Box(self.left - by_px, self.top - by_px, self.right + by_px, self.bottom + by_px)

    def moved(self, dx: int, dy: int) -> "Box":
        return Box(self.left + dx, self.top + dy, self.right + dx, self.bottom + dy)

    def __and__(self, other: "Box") -> "Box":
        """The common part. Its area is 0 when there is none."""
        return Box(
            max(self.left, other.left),
            max(self.top, other.top),
            min(self.right, other.right),
            min(self.bottom, other.bottom),
        )

    def __or__(self, other: "Box") -> "Box":
        """The smallest box around both."""
        return Box(
            min(self.left, other.left),
            min(self.top, other.top),
            max(self.right, other.right),
            max(self.bottom, other.bottom),
        )

    def holds(self, other: "Box") -> bool:
        """Whether `other` lies wholly inside."""
        return (
            self.left <= other.left
            and self.top <= other.top
            and other.right <= self.right
            and other.bottom <= self.bottom
        )

    def overlaps(self, other: "Box") -> bool:
        """Whether they have a pixel in common."""
        left, top, right, bottom = self
        if other.left >= right or left >= other.right or other.top >= bottom or top >= other.bottom:
            return False
        return (
            left < right and top < bottom and other.left < other.right and other.top < other.bottom
        )

    def iou(self, other: "Box") -> float:
        common = (self & other).area
        return common / (self.area + other.area - common) if common else 0.0

    def cells(self, size_px: int) -> Iterator[tuple[int, int]]:
        """Column and row of each cell that the box touches, on a grid that starts at the origin."""
        for row in range(self.top // size_px, (self.bottom - 1) // size_px + 1):
            for column in range(self.left // size_px, (self.right - 1) // size_px + 1):
                yield column, row


class BoxIndex(Generic[Item]):
    """Finds the items near a box without looking at all of them."""

    def __init__(self, cell_px: int = 128) -> None:
        self._cell_px = cell_px
        self._items: list[tuple[Box, Item]] = []
        self._cells: defaultdict[tuple[int, int], list[int]] = defaultdict(list)

    def add(self, box: Box, item: Item) -> None:
        for cell in box.cells(self._cell_px):
            self._cells[cell].append(len(self._items))
        self._items.append((box, item))

    def touching(self, box: Box) -> list[Item]:
        """The items whose boxes overlap `box`, in the order in which they were added."""
        near = {index for cell in box.cells(self._cell_px) for index in self._cells.get(cell, ())}
        found = (self._items[index] for index in sorted(near))
        return [item for other, item in found if other.overlaps(box)]
