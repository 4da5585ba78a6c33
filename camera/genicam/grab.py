"""Takes one image from a camera, without a station."""

import time

import numpy as np
from numpy.typing import NDArray

from camera.files.raster import MAX_DECODED_BYTES
from camera.framing.protocol import Loss
from camera.genicam.faults import CameraError, Code
from camera.genicam.settings import Connection
from camera.genicam.stream import open_stream


def grab(
    connection: Connection, rows: int, timeout_s: float, trigger: bool = False
) -> NDArray[np.uint8]:
    """The next `rows` rows, with none missing. `timeout_s` is the longest wait for a buffer."""
    with open_stream(connection) as stream:
        if rows > (most := MAX_DECODED_BYTES // stream.layout.columns):
            raise CameraError(f"at most {most} rows of this camera can be grabbed at once")
        # Touched now, so that no page fault holds up the stream.
        image, done = np.full((rows, stream.layout.columns), 0, np.uint8), 0
        stream.start()
        if trigger:
            stream.software_trigger()()
        moved_s = time.monotonic()
        while done < rows:
            with stream.delivery() as events:
                for event in events:
                    if isinstance(event, Loss):
                        raise CameraError(event.fault.message, Code(event.fault.code))
                    if event.rows:
                        event.fill(0, image[done : done + event.rows])
                        done, moved_s = done + event.rows, time.monotonic()
            if done < rows and time.monotonic() - moved_s > timeout_s:
                stream.check_alive()
                raise CameraError(
                    f"{done} of {rows} rows came, and then none for {timeout_s:g} s: "
                    "check the triggers, and that the conveyor moves",
                    Code.STALLED,
                )
        return image
