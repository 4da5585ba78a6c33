"""Pictures of panels: a thumbnail of each, and a crop of each defect, within a disk budget."""

import io
import logging
import math
import shutil
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from engines.pipeline import Inspection
from inspection.records import Record
from inspection.results import Verdict
from service.pictures import to_picture
from service.store.database import Database
from service.store.shelves import Shelves, Worth, panel_folder

MOST_WAITING = 32
MOST_WAITING_BYTES = 192 << 20

_log = logging.getLogger(__name__)
_BLOCK_BYTES = 4096
_RECORD_BYTES = 1500
"""About what a panel adds to the database."""
_UPKEEP_S = 10
_REST_S = 0.05
"""Between two shelves, so that counting or deleting leaves the line its share of the GIL."""
_PATIENCE_S = 10
_RATE_PANELS = 2000


class EvidenceSettings(Record):
    budget_gb: float | None = Field(None, ge=0, le=1e9)
    """None lets pictures fill the disk down to the floor."""
    min_free_gb: float | None = Field(None, ge=0, le=1e9)
    """The floor. None is 2 GB, or a tenth of a disk that is smaller than 20 GB."""


def usual_floor_bytes(folder: Path) -> int:
    return min(2_000_000_000, shutil.disk_usage(folder).total // 10)


@dataclass(eq=False)
class _Job:
    panel_id: int
    urgency: tuple[bool, bool]
    pictures: dict[Path, NDArray[np.uint8]]
    done: threading.Event = field(default_factory=threading.Event)

    @property
    def size(self) -> int:
        return sum(pixels.nbytes for pixels in self.pictures.values())


class Evidence:
    """Owns one thread, so that a slow disk never delays a verdict. `close` stops it."""

    def __init__(self, folder: Path, settings: EvidenceSettings, database: Database) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._database = folder, database
        usual_floor = usual_floor_bytes(folder)
        floor_gb, budget_gb = settings.min_free_gb, settings.budget_gb
        self.floor_bytes = usual_floor if floor_gb is None else round(floor_gb * 1e9)
        self.reserve_bytes = self.floor_bytes // 4
        """What is kept for records alone. An upload may borrow the rest of the floor."""
        self.budget_bytes = None if budget_gb is None else round(budget_gb * 1e9)
        self.dropped = 0
        """Panels whose pictures were never saved."""
        self._shelves = Shelves(folder, database)
        self._shelves.check()
        self._room_bytes = self._room(self.floor_bytes)
        self._written: deque[tuple[float, int, int]] = deque(maxlen=_RATE_PANELS)
        self._written.append((time.monotonic(), 0, 0))
        """Running totals: when, all bytes, and those that deleting OK pictures does not free."""
        self._waiting: list[_Job] = []
        self._changed = threading.Condition()
        self._closing = False
        self._complaint: str | None = None
        self._writer = threading.Thread(target=self._run, name="evidence", daemon=True)
        self._writer.start()

    @property
    def used_bytes(self) -> int:
        return sum(self._shelves.bytes_by_worth)

    @property
    def counting(self) -> bool:
        """Whether `used_bytes` still lacks some of what is on disk."""
        return bool(self._shelves.uncounted)

    @property
    def seconds_until_full(self) -> float:
        """Until OK pictures are deleted, at the recent rate. Infinite before the first panel."""
        return self._seconds(self._room_bytes, 1)

    @property
    def seconds_left(self) -> float:
        """Until deleting OK pictures is not enough. Infinite before the first panel."""
        return self._seconds(self._room_bytes + self._shelves.bytes_by_worth[Worth.OK], 2)

    def thumbnail(self, panel_id: int) -> Path:
        return panel_folder(self._folder, panel_id) / "thumbnail.jpg"

    def crop(self, panel_id: int, defect: int) -> Path:
        return panel_folder(self._folder, panel_id) / f"defect-{defect}.png"

    def save(self, panel_id: int, inspection: Inspection) -> None:
        """Like `save_later`, but waits some seconds for the pictures to be there."""
        self.save_later(panel_id, inspection).wait(_PATIENCE_S)

    def save_later(self, panel_id: int, inspection: Inspection) -> threading.Event:
        """Never blocks. The event is set once the pictures are saved or dropped."""
        pictures = {
            self.crop(panel_id, index): crop.pixels
            for index, crop in enumerate(inspection.crops)
            if crop
        }
        if inspection.thumbnail is not None:
            pictures = {self.thumbnail(panel_id): inspection.thumbnail} | pictures
        verdict = inspection.result.verdict
        job = _Job(panel_id, (verdict == Verdict.NG, verdict != Verdict.OK), pictures)
        with self._changed:
            waiting = self._waiting
            waiting.append(job)
            while len(waiting) > MOST_WAITING or (
                len(waiting) > 1 and sum(job.size for job in waiting) > MOST_WAITING_BYTES
            ):
                waiting.remove(least := min(waiting, key=lambda job: job.urgency))
                self._drop(least, "the disk is too slow")
            self._changed.notify()
        return job.done

    def close(self) -> None:
        """Gives the pictures that wait some seconds to be written."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._writer.join(_PATIENCE_S)

    def _run(self) -> None:
        upkeep_s = 0.0
        while True:
            with self._changed:
                if not (self._waiting or self._closing):
                    self._changed.wait(_REST_S if self.counting else upkeep_s - time.monotonic())
                if job := max(self._waiting, key=lambda job: job.urgency, default=None):
                    self._waiting.remove(job)
                last = self._closing and not job
            try:
                if job:
                    self._write(job)
                elif last:
                    self._shelves.save()
                elif self.counting:
                    self._shelves.count_one()
                    upkeep_s = upkeep_s if self.counting else 0
                if time.monotonic() >= upkeep_s and not last:
                    upkeep_s = time.monotonic() + _UPKEEP_S
                    if self._keep_up():
                        upkeep_s = time.monotonic() + _REST_S
            except Exception as error:  # The next panel's pictures may still be saved.
                if job and not job.done.is_set():
                    self._drop(job, getattr(error, "strerror", None) or str(error))
                else:
                    self._complain(f"the evidence folder cannot be kept in order: {error}")
            if last:
                return

    def _write(self, job: _Job) -> None:
        worth = Worth.of(*self._database.verdicts(job.panel_id, job.panel_id)[job.panel_id])
        files = {path: _encoded(pixels, path) for path, pixels in job.pictures.items()}
        blocks = sum(-(-len(content) // _BLOCK_BYTES) for content in files.values())
        size = (blocks + 1) * _BLOCK_BYTES if files else 0
        _, total, lasting = self._written[-1]
        total += size + _RECORD_BYTES
        lasting += size * (worth > Worth.OK) + _RECORD_BYTES
        self._written.append((time.monotonic(), total, lasting))
        if files and not self._make_room(size, worth):
            self._drop(job, "there is no room")
        elif files:
            with self._shelves.adding(job.panel_id, worth):
                for path, content in files.items():  # No reader ever sees half a file.
                    (partial := path.with_stem("partial")).write_bytes(content)
                    partial.replace(path)
            if worth == Worth.OK:
                self._complaint = None
        self._room_bytes = self._room(self.floor_bytes)
        job.done.set()

    def _make_room(self, size: int, worth: Worth) -> bool:
        """For new pictures. Deletes nothing that is worth more than they, and nothing in vain."""
        shelves = self._shelves
        if self._room(self.floor_bytes) >= size:
            return True
        shelves.check()  # Someone may have deleted folders by hand.
        while worth > Worth.OK and shelves.uncounted and shelves.bytes_by_worth[Worth.OK] < size:
            shelves.count_one()
        # Any older excess is left to the upkeep, which does not hold up the pictures that wait.
        lacking = min(size - self._room(self.floor_bytes), size)
        if lacking > sum(shelves.bytes_by_worth[: worth + 1]):
            return False
        target = self.used_bytes - lacking
        while self.used_bytes > target:
            if not shelves.delete(self.used_bytes - target, worth):
                return False
        return True

    def _keep_up(self) -> bool:
        """One step, and whether more may be due. Records and other programs fill the disk too."""
        self._room_bytes = self._room(self.floor_bytes)
        self._shelves.check()
        for floor_bytes, worth in ((self.floor_bytes, Worth.OK), (self.reserve_bytes, Worth.NG)):
            if (room := self._room(floor_bytes)) < 0 and self._shelves.delete(-room, worth):
                return True
        self._shelves.save()
        return False

    def _room(self, floor_bytes: int) -> int:
        self._folder.mkdir(exist_ok=True)
        room = shutil.disk_usage(self._folder).free - floor_bytes
        return room if self.budget_bytes is None else min(room, self.budget_bytes - self.used_bytes)

    def _seconds(self, room_bytes: int, column: int) -> float:
        oldest, newest = self._written[0], self._written[-1]
        if room_bytes <= 0:
            return 0.0
        written = newest[column] - oldest[column]
        return room_bytes * (time.monotonic() - oldest[0]) / written if written else math.inf

    def _drop(self, job: _Job, cause: str) -> None:
        with self._changed:
            self.dropped += 1
        if any(job.urgency):
            _log.error("the pictures of panel %d were not saved: %s", job.panel_id, cause)
        else:
            self._complain(f"pictures of OK panels are not being saved: {cause}")
        job.done.set()

    def _complain(self, message: str) -> None:
        if message != self._complaint:
            _log.warning("%s", message)
        self._complaint = message


def _encoded(pixels: NDArray[np.uint8], path: Path) -> bytes:
    kind = "JPEG" if path.suffix == ".jpg" else "PNG"
    to_picture(pixels).save(file := io.BytesIO(), kind, quality=85, compress_level=1)
    return file.getvalue()
