"""What a framer is given, and what it does."""

from typing import NamedTuple, Protocol

from camera.writer import Fill
from inspection.results import Fault


class Block(NamedTuple):
    """The rows of one buffer. `fill` works only until the next buffer is fetched."""

    rows: int
    fill: Fill


class Loss(NamedTuple):
    """Buffers that should have come at this place in the stream."""

    buffers: int
    fault: Fault


class Framer(Protocol):
    """Writes panels to a `PanelWriter`. A panel that a loss touches always fails."""

    @property
    def expecting(self) -> bool:
        """Whether a frame is under way, so that silence is a fault."""

    def take(self, block: Block) -> None: ...

    def lose(self, loss: Loss) -> None:
        """Count the fault and fail the open panel, even if no buffer was lost."""

    def trigger(self, part_id: str | None) -> str | None:
        """Begin a panel, or say why not."""
