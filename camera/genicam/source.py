"""A GenICam camera as a feed's source.

A loss of known size fails the panels that it touches, and the stream goes on. After any other fault
the process ends: a fresh one configures the camera again and waits for the start of a frame.
"""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2

from camera.flat_field import load_flat_field
from camera.framing.edge import EDGE_MISSED, NO_GAP, RUN_ROWS, EdgeFramer
from camera.framing.protocol import Block, Framer, Loss
from camera.framing.triggered import FrameFramer, SoftwareFramer, UntriggeredRowsError
from camera.genicam.faults import CameraError, Code
from camera.genicam.settings import GenICamCamera
from camera.writer import PanelWriter
from inspection.geometry import Box
from inspection.recipes import Recipe
from inspection.records import InputError

if TYPE_CHECKING:
    from camera.genicam.stream import Stream

OPENING_S = 60
_HEARTBEAT_S = 0.25


@dataclass(frozen=True)
class GenICamSource:
    camera: GenICamCamera
    plate: Box | None = None
    """Where framing by the leading edge puts the plate. None with the other ways of framing."""

    fault_codes = (*(code.value for code in Code), EDGE_MISSED, NO_GAP)

    @property
    def columns(self) -> int:
        return self.camera.columns

    @property
    def simulated(self) -> bool:
        return self.camera.simulated

    def run(self, writer: PanelWriter) -> None:
        # Imported here so that the station's own process never loads GenICam's libraries.
        from camera.genicam.stream import open_stream

        cv2.setNumThreads(1)
        writer.promise(OPENING_S)
        framer: Framer | None = None
        # The fault is told before the camera is closed, which can take long or hang.
        with ExitStack() as opened:
            try:
                stream = opened.enter_context(open_stream(self.camera))
                framer = self._framer(stream, writer)
                stream.start()
                writer.report(None)
                self._pump(stream, framer, writer)
            except CameraError as error:
                writer.report(error.fault.message)
                if framer:
                    framer.lose(Loss(int(error.rows_lost), error.fault))
                else:
                    writer.fail(error.fault.code, error.fault.message)

    def _framer(self, stream: "Stream", writer: PanelWriter) -> Framer:
        camera, layout = self.camera, stream.layout
        if layout.columns != camera.columns:
            raise CameraError(
                f"the camera's Width is {layout.columns}, but columns is {camera.columns}"
            )
        if 2 * min(layout.buffer_rows, camera.rows) > writer.ring_rows:
            raise CameraError(
                f"the camera's Height of {layout.buffer_rows} is over half of ring_rows: "
                "send each frame as a burst of smaller buffers, or raise ring_rows"
            )
        if self.plate:
            return EdgeFramer(writer, (camera.columns, camera.rows), self.plate, camera.edge_level)
        if camera.framing == "software":
            fire = stream.software_trigger()
            return SoftwareFramer(writer, camera.rows, layout.buffer_rows, fire)
        return FrameFramer(writer, camera.rows, layout.buffer_rows)

    def _pump(self, stream: "Stream", framer: Framer, writer: PanelWriter) -> None:
        moved_s, beat_due_s = time.monotonic(), 0.0
        while True:
            now_s = time.monotonic()
            if now_s >= beat_due_s:
                writer.promise(self.camera.hang_s)
                stream.check_alive()
                beat_due_s = now_s + _HEARTBEAT_S
            with stream.delivery() as events:
                for event in events:
                    _frame(event, framer)
            if events or not framer.expecting:
                moved_s = time.monotonic()
            elif now_s - moved_s > self.camera.stall_s:
                stream.check_alive()
                self._stall(framer)
            writer.answer_triggers(framer.trigger)

    def _stall(self, framer: Framer) -> None:
        message = (
            f"no rows came for {self.camera.stall_s:g} s in the middle of a frame: "
            f"the conveyor stopped, or the camera's frames have fewer than {self.camera.rows} rows"
        )
        if self.plate is None:  # The next rows could be the rest of this frame, or a new one.
            raise CameraError(message, Code.STALLED)
        framer.lose(Loss(0, Code.STALLED.fault(message)))


def _frame(event: Block | Loss, framer: Framer) -> None:
    if isinstance(event, Loss):
        framer.lose(event)
        return
    try:
        framer.take(event)
    except UntriggeredRowsError:
        raise CameraError(
            "the camera sent rows that no trigger asked for: set its trigger's source to Software, "
            "and the length of its frames to rows",
            Code.UNTRIGGERED,
        ) from None


def source_for(camera: GenICamCamera, recipe: Recipe) -> GenICamSource:
    """Raises InputError for each mistake that shows without the camera."""
    if not camera.cti.is_file():
        raise InputError(f"camera.cti: {camera.cti} does not exist")
    if camera.flat_field:
        load_flat_field(camera.flat_field, camera.columns)
    roi = recipe.roi.box if recipe.roi else None
    if camera.framing != "edge":
        return GenICamSource(camera)
    if roi is None or roi.top < RUN_ROWS:
        raise InputError(
            f'framing = "edge" needs a recipe with a roi whose top is {RUN_ROWS} or more, '
            f"which {recipe.name} is not"
        )
    _, height = recipe.plate.size_in(roi)
    top = roi.top + (roi.height - height) // 2
    return GenICamSource(camera, roi._replace(top=top, bottom=top + height))
