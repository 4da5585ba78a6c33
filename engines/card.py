"""The model card: all that a station needs to know about a model besides its networks."""

from typing import Literal

from pydantic import Field

from inspection.appearance import AppearanceLimits
from inspection.geometry import Box
from inspection.recipes import Thresholds
from inspection.records import Record

_TELLING = 5
"""So many held-out defects of one class, all missed, are no accident."""


class ClassCard(Record):
    name: str
    outlined: bool
    """Whether pixels refine the box. If not, a defect keeps the detector's box."""
    smallest_length_px: float | None = None
    """The smallest that the model was shown to find, on held-out data, if it was."""
    smallest_width_px: float | None = None
    held_out: int | None = None
    found: int | None = None
    """Of those held out."""


class ScreenCard(Record):
    threshold: float | None = Field(None, gt=0, lt=1)
    """A cell that scores this gets a second look. None means that the model runs dense."""
    second_threshold: float | None = Field(None, gt=0, lt=1)
    """A tile goes to the detector if a second look scores this. None sends it without one."""
    reason: str
    defects: int = 0
    """The held-out defects that the thresholds rest on."""
    weakest_defect: float | None = None
    clean_share_passed: float | None = None


class Training(Record):
    data: str
    simulated_only: bool
    painted_only: Literal[True] | None = None
    """Set if it has seen no real defect, only synthetic ones painted on good images."""
    started_from: str | None = None
    """Where its first weights came from, unless they were random."""
    minutes: dict[str, float]
    steps: dict[str, int]


class Build(Record):
    """How the detector's architecture was sized. See `networks.detector.Blueprint`."""

    width: float = Field(1, gt=0, le=4)
    shrink: int = Field(1, ge=1, le=8)
    anchors: tuple[tuple[tuple[float, float], ...], ...] | None = None


class KnownAnswer(Record):
    """What PyTorch gave for the folder's test tile. Every back end must give the same."""

    screen_score: float
    score: float
    box_xyxy: Box

    @property
    def screen_threshold(self) -> float:
        """One that the tile must pass."""
        return self.screen_score / 2


class ModelCard(Record):
    format: Literal[1] = 1
    name: str
    architecture: str
    build: Build | None = None
    diou_nms: Literal[True] | None = None
    channels: Literal[1, 3]
    tile_px: int = Field(ge=32, le=4096, multiple_of=32)
    classes: tuple[ClassCard, ...] = Field(min_length=1)
    thresholds: Thresholds
    screen: ScreenCard
    appearance: AppearanceLimits
    trained_on: Training
    scores: dict[str, float] = Field(default_factory=dict)
    known_answer: KnownAnswer
    int8_ranges: dict[str, dict[str, tuple[float, float]]] = Field(default_factory=dict)
    """For each network file that may run in 8-bit integers, its convolutions' input ranges."""
    sha256: dict[str, str]
    """Of each other file that a station reads from the folder."""

    @property
    def proven(self) -> bool:
        """Whether it found a third of the held-out defects, and is blind to no class.

        If not, its silence proves nothing.
        """
        found, held_out = self.scores.get("defects_found", 0), self.scores.get("defects", 0)
        blind = any((kind.held_out or 0) >= _TELLING and not kind.found for kind in self.classes)
        return 3 * found >= max(held_out, 1) and not blind
