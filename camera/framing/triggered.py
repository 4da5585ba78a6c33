"""Framing by trigger: each trigger makes the camera send one frame, in one buffer or a burst."""

import math
from collections.abc import Callable

from camera.framing.protocol import Block, Loss
from camera.writer import STILL_SCANNING, PanelWriter


class UntriggeredRowsError(Exception):
    """Rows came that no trigger asked for, so no rows can be matched to a part."""


class FrameFramer:
    """The camera has its own trigger. Frames are told apart by counting buffers, lost ones too.

    A frame's last buffer may be short, or run on past `frame_rows`. Any short buffer ends a frame.
    """

    def __init__(self, writer: PanelWriter, frame_rows: int, buffer_rows: int) -> None:
        self._writer, self._frame_rows, self._buffer_rows = writer, frame_rows, buffer_rows
        self._buffers_left = 0

    @property
    def expecting(self) -> bool:
        return self._buffers_left > 0

    def take(self, block: Block) -> None:
        if not self.expecting:
            if not block.rows:  # Some grabbers close a frame with an empty buffer.
                return
            self._begin()
        self._writer.write(*block)
        self._buffers_left = self._buffers_left - 1 if block.rows == self._buffer_rows else 0
        if not self.expecting and (missing := self._writer.rows_left):
            message = (
                f"the frame ended after {self._frame_rows - missing} of {self._frame_rows} rows"
            )
            self._writer.fail("short_frame", message)

    def lose(self, loss: Loss) -> None:
        buffers, fault = loss
        while True:
            if buffers and not self.expecting:
                self._begin()
            self._writer.fail(fault.code, fault.message)
            of_this_frame = min(buffers, self._buffers_left)
            self._buffers_left -= of_this_frame
            buffers -= of_this_frame
            if not buffers:
                return

    def trigger(self, part_id: str | None) -> str | None:
        return "the camera has its own trigger"

    def _begin(self, part_id: str | None = None) -> None:
        self._writer.begin(self._frame_rows, part_id)
        self._buffers_left = math.ceil(self._frame_rows / self._buffer_rows)


class SoftwareFramer(FrameFramer):
    """The station triggers the camera, by calling `fire`."""

    def __init__(
        self, writer: PanelWriter, frame_rows: int, buffer_rows: int, fire: Callable[[], None]
    ) -> None:
        super().__init__(writer, frame_rows, buffer_rows)
        self._fire = fire

    def take(self, block: Block) -> None:
        if block.rows and not self.expecting:
            raise UntriggeredRowsError
        super().take(block)

    def lose(self, loss: Loss) -> None:
        super().lose(loss._replace(buffers=min(loss.buffers, self._buffers_left)))

    def trigger(self, part_id: str | None) -> str | None:
        if self.expecting:
            return STILL_SCANNING
        self._begin(part_id)
        self._fire()
        return None
