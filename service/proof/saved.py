"""One record in a file of the data folder, which a crash leaves either old or new."""

import logging
import os
import threading
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import ValidationError

from inspection.records import InputError, Record, explain
from service.config import UPLOAD_PREFIX

Value = TypeVar("Value", bound=Record)

_log = logging.getLogger(__name__)


class Saved(Generic[Value]):
    """Any thread may read `value`. Whoever changes it holds `lock`."""

    def __init__(self, path: Path, empty: Value) -> None:
        """Raises InputError for a damaged file, which may have been withholding Ready."""
        self._path, self.lock = path, threading.RLock()
        self.owed = False
        """Whether the disk refused the last change."""
        try:
            self.value = empty.model_validate_json(path.read_text("utf-8-sig"))
        except FileNotFoundError:
            self.value = empty
        except (ValidationError, UnicodeError) as error:
            cause = explain(error) if isinstance(error, ValidationError) else "it is not UTF-8"
            raise InputError(
                f"{path} is damaged ({cause}): restore it, or delete it to start without it"
            ) from error

    def commit(self, value: Value) -> None:
        """For what a person asks for. Raises OSError, and then nothing has changed."""
        with self.lock:
            # A backup skips this name, and the next start removes it.
            partial = self._path.with_name(UPLOAD_PREFIX + self._path.name)
            with partial.open("wb") as file:
                file.write(value.model_dump_json().encode())
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._path)
            folder = os.open(self._path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
            self.value, self.owed = value, False

    def record(self, value: Value) -> None:
        """For what the station has found. It is in force even if the disk refuses it."""
        with self.lock:
            self.value = value
            try:
                self.commit(value)
            except OSError as error:
                if not self.owed:
                    _log.error("%s could not be written: %s", self._path, error.strerror)
                self.owed = True

    def flush(self) -> None:
        with self.lock:
            self.record(self.value)
