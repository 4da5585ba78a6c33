"""Finds and opens the cameras that a GenTL producer offers."""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harvesters.core import Harvester

from camera.genicam.faults import CameraError, failing_as
from inspection.records import Record

# What matters of its log becomes an error, and is then said once.
logging.getLogger("harvesters.core").setLevel(logging.CRITICAL)


class Device(Record):
    id: str | None
    serial: str | None
    name: str | None
    vendor: str | None
    model: str | None
    transport: str | None

    def is_called(self, name: str) -> bool:
        return name in (self.serial, self.id, self.name)

    def __str__(self) -> str:
        return f"{self.vendor} {self.model} (serial {self.serial}, ID {self.id})"


def installed_producers() -> list[Path]:
    """The producers in the folders that vendors' installers put into GENICAM_GENTL64_PATH."""
    folders = filter(None, os.environ.get("GENICAM_GENTL64_PATH", "").split(os.pathsep))
    return sorted({path for folder in folders for path in Path(folder).glob("*.cti")})


def list_devices(cti: Path) -> list[Device]:
    with _producer(cti) as harvester:
        return _devices(harvester)


@contextmanager
def open_device(cti: Path, wanted: str | None) -> Iterator[Any]:
    """Harvesters' ImageAcquirer for the camera with this serial number, ID or name."""
    with _producer(cti) as harvester:
        devices = _devices(harvester)
        if not devices:
            raise CameraError(f"{cti.name} finds no camera: check its power and its cable")
        matches = [device for device in devices if not wanted or device.is_called(wanted)]
        if not matches or (wanted and len(matches) > 1):
            raise CameraError(
                f"{len(matches) or 'no'} cameras are called {wanted!r}; "
                f"{cti.name} offers {', '.join(map(str, devices))}"
            )
        on_interrupt = signal.getsignal(signal.SIGINT)
        with failing_as(f"{matches[0]} cannot be opened; another program may be using it"):
            acquirer = harvester.create(devices.index(matches[0]))
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, on_interrupt)  # Harvesters has put in its own.
        try:
            yield acquirer
        finally:
            # A camera that is gone cannot be closed. Harvesters must not try again at exit.
            harvester.image_acquirers.clear()
            with suppress(Exception):
                acquirer.__exit__(None, None, None)


@contextmanager
def _producer(cti: Path) -> Iterator[Any]:
    if not cti.is_file():
        raise CameraError(f"the GenTL producer {cti} does not exist")
    harvester = Harvester()
    try:
        with failing_as(f"{cti} cannot be loaded as a GenTL producer"):
            harvester.add_file(str(cti.absolute()), check_existence=True, check_validity=True)
            harvester.update()
        yield harvester
    finally:
        with suppress(Exception):
            harvester.reset()


def _devices(harvester: Any) -> list[Device]:
    keys = "id_", "serial_number", "user_defined_name", "vendor", "model", "tl_type"
    names = dict(zip(Device.model_fields, keys, strict=True))
    return [
        Device(**{name: info.property_dict.get(key) for name, key in names.items()})
        for info in harvester.device_info_list
    ]
