"""A copy of a data folder, consistent even while its station runs."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from inspection.records import InputError
from service.config import DATABASE, UPLOAD_PREFIX
from service.store.evidence import usual_floor_bytes
from service.store.shelves import numbered

_EVIDENCE = "evidence"


def back_up(data_dir: Path, out: Path, pictures: bool = True) -> int:
    """Make `out` a data folder that a station can start on, and give its number of panels.

    `out` appears only once it is whole and on disk.
    """
    if not (data_dir / DATABASE).is_file():
        raise InputError(f"{data_dir} is not a station's data folder: it has no {DATABASE}")
    if out.exists():
        raise InputError(f"{out} already exists; name a new folder")
    if out.resolve().is_relative_to(data_dir.resolve()):
        raise InputError(f"{out} is inside the data folder; name a folder outside it")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f"{out.name}.partial-", dir=out.parent) as scratch:
        (copy := Path(scratch, "data")).mkdir(mode=0o700)
        size = sum(file.stat().st_size for file in data_dir.glob(f"{DATABASE}*"))
        _check_room(copy, size)
        count, last_id = _copy_database(data_dir / DATABASE, copy / DATABASE)
        for entry in data_dir.iterdir():
            if not entry.name.startswith((DATABASE, UPLOAD_PREFIX, _EVIDENCE, "lost+found")):
                (shutil.copytree if entry.is_dir() else shutil.copy2)(entry, copy / entry.name)
        if pictures:
            _copy_pictures(data_dir / _EVIDENCE, copy / _EVIDENCE, last_id)
        os.sync()
        copy.rename(out)
    os.sync()
    return count


def _copy_database(source: Path, target: Path) -> tuple[int, int]:
    try:
        with (
            closing(sqlite3.connect(f"{source.resolve().as_uri()}?mode=rw", uri=True)) as live,
            closing(sqlite3.connect(target)) as copy,
        ):
            live.backup(copy)  # In one step, so it is one snapshot; the station keeps writing.
            if (finding := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise InputError(f"{source} is damaged: {finding}")
            if copy.execute("SELECT 1 FROM sqlite_master WHERE name = 'tickets'").fetchone():
                with copy:  # Those panels get their true verdicts in the running station.
                    copy.execute("DELETE FROM tickets")
            count, last_id = copy.execute("SELECT count(*), max(id) FROM panels").fetchone()
    except sqlite3.Error as error:
        raise InputError(f"{source} could not be copied: {error}") from error
    return count, last_id or 0


def _copy_pictures(source: Path, target: Path, last_id: int) -> None:
    """Of no later panel than `last_id`: after a restore, other panels get those IDs."""
    for shelf in numbered(source).values():
        for panel_id, folder in numbered(Path(shelf.path)).items():
            if panel_id <= last_id:
                (copy := target / shelf.name / folder.name).mkdir(parents=True)
                _check_room(copy, 0)
                with suppress(FileNotFoundError):  # The disk budget took it meanwhile.
                    for file in Path(folder.path).iterdir():
                        if file.stem != "partial":
                            shutil.copyfile(file, copy / file.name)


def _check_room(folder: Path, size: int) -> None:
    """The disk may be the station's own, which a backup must not fill."""
    if shutil.disk_usage(folder).free - size < usual_floor_bytes(folder):
        raise InputError("the backup would fill its disk; name a folder on another one")
