"""Pictures of panels: a thumbnail of each, and a crop of each defect."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engines.pipeline import Inspection
from service.pictures import to_picture

_log = logging.getLogger(__name__)
_MOST_WAITING = 4


class Evidence:
    """Owns one thread, so that a slow disk never delays a verdict. `close` stops it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="evidence")
        self._room = threading.Semaphore(_MOST_WAITING)

    def thumbnail(self, panel_id: int) -> Path:
        return self._folder / str(panel_id // 1000) / str(panel_id) / "thumbnail.jpg"

    def crop(self, panel_id: int, defect: int) -> Path:
        return self.thumbnail(panel_id).with_name(f"defect-{defect}.png")

    def save(self, panel_id: int, inspection: Inspection) -> None:
        try:
            if inspection.thumbnail is not None:
                _write(inspection.thumbnail, self.thumbnail(panel_id))
            for index, crop in enumerate(inspection.crops):
                if crop:
                    _write(crop.pixels, self.crop(panel_id, index))
        except OSError as error:
            _log.error("the pictures of panel %d were not saved: %s", panel_id, error)

    def save_later(self, panel_id: int, inspection: Inspection) -> None:
        if self._room.acquire(blocking=False):
            job = self._writer.submit(self.save, panel_id, inspection)
            job.add_done_callback(lambda _: self._room.release())
        else:
            _log.error("the pictures of panel %d were not saved: the disk is too slow", panel_id)

    def close(self) -> None:
        self._writer.shutdown()


def _write(pixels: NDArray[np.uint8], path: Path) -> None:
    """No reader ever sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_stem("partial")
    to_picture(pixels).save(partial, quality=85, compress_level=1)
    partial.replace(path)
