"""The `[camera]` table of a station with a GenICam camera."""

from typing import Literal

from pydantic import Field, StrictBool, StrictFloat, StrictInt

from camera.local_path import LocalPath
from inspection.records import Record

Module = Literal["camera", "stream", "device", "interface", "system"]
Value = StrictBool | StrictInt | StrictFloat | str


class Feature(Record):
    module: Module = "camera"
    name: str = Field(pattern=r"^\w+$")
    value: Value | None = None
    """None runs a command."""


class Connection(Record):
    """What it takes to get rows out of a camera."""

    cti: LocalPath
    """The vendor's GenTL producer."""
    device: str | None = None
    """A serial number, ID or user-defined name. None is the first camera."""
    features: tuple[Feature, ...] = ()
    """Written in this order at every start."""
    flat_field: LocalPath | None = None
    buffer_mb: int = Field(512, ge=1, le=65_536)
    check_frame_ids: bool = True
    heartbeat: str = Field("Width", pattern=r"^\w+$")
    """A feature of the camera that is read to tell a pulled cable from an idle line."""
    trigger_command: str = Field("TriggerSoftware", pattern=r"^\w+$")


class GenICamCamera(Connection):
    kind: Literal["genicam"]
    columns: int = Field(gt=0, le=65_536)
    rows: int = Field(gt=0, le=1_000_000)
    """Of one panel's frame."""
    framing: Literal["frame", "software", "edge"] = "frame"
    edge_level: int = Field(24, ge=1, le=254)
    """A grey level above the conveyor's and below the plate's."""
    stall_s: float = Field(1, gt=0, le=3600)
    """Longer than one buffer takes. If it is shorter than the pause between triggered frames, it
    also mends a miscount of their buffers."""
    hang_s: float = Field(5, ge=1, le=3600)
    simulated: bool = False
    """Whether the producer only emulates a camera. Every result says so."""
