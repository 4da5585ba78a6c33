"""A configured camera's buffers, with every loss among them made plain."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from genicam import gentl

from camera.flat_field import Corrector, load_flat_field
from camera.framing.protocol import Block, Loss
from camera.genicam.buffers import Layout, buffers_between, told
from camera.genicam.devices import open_device
from camera.genicam.faults import CameraError, Code, failing_as
from camera.genicam.features import Features
from camera.genicam.formats import FORMATS
from camera.genicam.settings import Connection

_WAIT_MS = 10
"""The wait for a buffer holds the interpreter, so a trigger or a signal waits this long too."""
_FEWEST_BUFFERS, _MOST_BUFFERS = 4, 4096
_SILENT = "the camera does not answer; check its power and its cable"


class Stream:
    """For one thread. After a CameraError it is of no more use."""

    def __init__(self, acquirer: Any, connection: Connection) -> None:
        self._acquirer, self._connection = acquirer, connection
        self._features, self._stream = Features(acquirer), acquirer.data_streams[0]
        # Harvesters' own fetch drops incomplete buffers, and with them their frame IDs.
        self._events = acquirer._new_buffer_event_monitor_dict[self._stream]
        self._configure()
        self.layout = self._read_layout()
        self._heartbeat = self._features.node(connection.heartbeat)
        with failing_as(f"the heartbeat {connection.heartbeat} cannot be read"):
            self._heartbeat.to_string()
        self._corrector = None
        if connection.flat_field:
            self._corrector = Corrector(load_flat_field(connection.flat_field, self.layout.columns))
        self._last_id: int | None = None
        self._underruns: int | None = None

    def start(self) -> None:
        with failing_as("the camera does not start"):
            # A payload can be far larger than its pixels. Harvesters allocates this size.
            if self._stream.defines_payload_size():
                buffer_bytes = self._stream.payload_size
            else:
                buffer_bytes = self._features.node("PayloadSize").value
            buffers = min((self._connection.buffer_mb << 20) // buffer_bytes, _MOST_BUFFERS)
            least = max(_FEWEST_BUFFERS, self._acquirer.min_num_buffers)
            self._acquirer.num_buffers = max(buffers, least)
            self._underruns = told(self._stream, "num_underrun")
            self._acquirer.start()

    def software_trigger(self) -> Callable[[], None]:
        """A function that triggers the camera. Raises CameraError if it has no such command."""
        command = self._features.node(self._connection.trigger_command)

        def fire() -> None:
            with failing_as("the camera refused the trigger", Code.LOST):
                command.execute()

        return fire

    def check_alive(self) -> None:
        """A pulled cable gives only timeouts, like an idle line, so ask the camera itself."""
        with failing_as(_SILENT, Code.LOST):
            self._heartbeat.to_string(False, True)  # Unverified, and past the cache.

    @contextmanager
    def delivery(self) -> Iterator[list[Block | Loss]]:
        """What the next buffer brings, in order; nothing if none comes soon. Copy it out inside."""
        with failing_as(_SILENT, Code.LOST):
            try:
                self._events.update_event_data(_WAIT_MS)
                buffer = self._events.buffer
            except gentl.TimeoutException:
                buffer = None
            self._check_underruns()
            events = [] if buffer is None else [*self._read(buffer)]
        yield events
        if buffer is not None:
            with failing_as(_SILENT, Code.LOST):
                self._stream.queue_buffer(buffer, False)  # Without clearing it.

    def _check_underruns(self) -> None:
        # The count rises while older buffers still wait, so the place of the loss is unknown.
        if self._underruns is not None and self._stream.num_underrun > self._underruns:
            message = "the driver had no free buffer, and dropped rows: raise buffer_mb"
            raise CameraError(message, Code.UNDERRUN, rows_lost=True)

    def _read(self, buffer: Any) -> Iterator[Block | Loss]:
        if self._connection.check_frame_ids:
            frame_id = told(buffer, "frame_id")
            if frame_id is None or frame_id == self._last_id:
                raise CameraError(
                    "the producer does not number its buffers, so a lost one cannot be noticed; "
                    "check_frame_ids = false accepts that",
                    rows_lost=True,
                )
            if self._last_id is not None and (lost := buffers_between(self._last_id, frame_id)):
                message = f"buffers were lost between frame IDs {self._last_id} and {frame_id}"
                yield Loss(lost, Code.FRAME_GAP.fault(message))
            self._last_id = frame_id
        if buffer.is_complete():
            yield self.layout.block(buffer, self._corrector)
        else:
            yield Loss(1, Code.INCOMPLETE.fault("a buffer came with some of its data missing"))

    def _configure(self) -> None:
        features, named = self._features, {each.name for each in self._connection.features}
        for feature in self._connection.features:
            features.write(feature)
        # Last, because loading a user set would undo them.
        features.prefer("AcquisitionMode", "Continuous")
        features.prefer("StreamBufferHandlingMode", "OldestFirst", "stream")
        if "PixelFormat" not in named and features.geometry("PixelFormat") not in FORMATS:
            features.prefer("PixelFormat", "Mono8")

    def _read_layout(self) -> Layout:
        columns, rows, name = map(self._features.geometry, ("Width", "Height", "PixelFormat"))
        if name not in FORMATS:
            raise CameraError(f"PixelFormat is {name}; set it to one of {', '.join(FORMATS)}")
        if columns < 1 or rows < 1:
            raise CameraError(f"Width x Height is {columns} x {rows}; set the size of one buffer")
        if columns % FORMATS[name].group_px:
            raise CameraError(f"with {name}, Width must be a multiple of {FORMATS[name].group_px}")
        return Layout(columns, rows, FORMATS[name])


@contextmanager
def open_stream(connection: Connection) -> Iterator[Stream]:
    """The camera, configured but not yet started."""
    with open_device(connection.cti, connection.device) as acquirer:
        with failing_as("the camera cannot be set up"):
            stream = Stream(acquirer, connection)
        yield stream
