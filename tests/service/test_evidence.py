import math
import shutil
import threading
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from engines.pipeline import Inspection
from service.store import evidence as evidence_module
from service.store import shelves
from service.store.database import Database
from service.store.evidence import MOST_WAITING, Evidence, EvidenceSettings
from tests.service.sample_panels import eventually, record

NOISE = np.random.default_rng(0).integers(0, 256, (400, 400), np.uint8)


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Shelves of three panels, and the size of one panel's pictures."""
    monkeypatch.setattr(shelves, "_PANELS_A_SHELF", 3)
    folder = tmp_path / "evidence"

    def opened(**settings):
        return closing(Evidence(folder, EvidenceSettings(**settings), database))

    def add(evidence, verdicts, later=False):
        for verdict in verdicts.split():
            panel = database.add(record(verdict))
            save = evidence.save_later if later else evidence.save
            save(panel.id, Inspection(panel, NOISE))

    def kept():
        return [n for n in range(50) if (folder / f"{n // 3}/{n}/thumbnail.jpg").exists()]

    with closing(Database(tmp_path / "panels.sqlite")) as database:
        with opened() as evidence:
            assert evidence.seconds_left == math.inf
            add(evidence, "NG")
        size_gb = evidence.used_bytes / 1e9
        yield SimpleNamespace(**locals())


def test_ok_pictures_go_first_and_ng_last_and_records_never(store):
    with store.opened(budget_gb=4.5 * store.size_gb) as evidence:
        store.add(evidence, "REVIEW OK OK")
        assert 0 < evidence.seconds_until_full < evidence.seconds_left < math.inf
        for verdict, kept in [
            ("OK", [1, 2, 4, 5]),
            ("NG", [1, 2, 5, 6]),
            ("NG", [1, 2, 6, 7]),
            ("OK", [1, 2, 6, 7]),
            ("NG", [1, 6, 7, 9]),
            ("ERROR", [1, 6, 7, 9]),
            ("NG", [6, 7, 9, 11]),
        ]:
            store.add(evidence, verdict)
            assert store.kept() == kept
        assert evidence.dropped == 2
        assert evidence.used_bytes == round(4e9 * store.size_gb)
    assert len(store.database.after(0, 99)) == 11


def test_pictures_of_the_last_release_are_counted_once_and_kept(store, monkeypatch):
    with store.opened() as evidence:
        store.add(evidence, "OK OK NG OK OK OK")
    (store.folder / "ledger.json").unlink()
    (store.folder / "notes").mkdir()
    with store.opened() as evidence:
        eventually(lambda: not evidence.counting)
        assert evidence.used_bytes == round(7e9 * store.size_gb)
    assert len(store.kept()) == 7

    shutil.rmtree(store.folder / "0")
    with monkeypatch.context() as patch:
        patch.setattr(shelves, "_size", None)  # The next start measures no folder.
        with store.opened() as evidence:
            assert (evidence.counting, evidence.used_bytes) == (False, round(5e9 * store.size_gb))

    (store.folder / "ledger.json").write_text("{cut off")
    with store.opened(budget_gb=2.5 * store.size_gb):
        eventually(lambda: store.kept() == [4, 7])
    assert (store.folder / "notes").exists()


def test_a_disk_that_others_fill_loses_ng_pictures_only_to_save_the_records(store, monkeypatch):
    with store.opened() as evidence:
        store.add(evidence, "OK NG OK")
    size, disk = round(1e9 * store.size_gb), SimpleNamespace(total=10**12, room=14)
    monkeypatch.setattr(evidence_module, "_UPKEEP_S", 0.01)
    monkeypatch.setattr(
        shutil,
        "disk_usage",
        lambda _: SimpleNamespace(total=disk.total, free=(disk.room - len(store.kept())) * size),
    )
    with store.opened(min_free_gb=20 * store.size_gb) as evidence:
        eventually(lambda: store.kept() == [1, 3])
        store.add(evidence, "OK")
        assert (store.kept(), evidence.seconds_left) == ([1, 3], 0)
        disk.room = 6
        eventually(lambda: store.kept() == [3])


def test_a_stuck_disk_holds_up_no_verdict_and_drops_ok_pictures_first(store, monkeypatch):
    stuck, freed, encode = threading.Event(), threading.Event(), evidence_module._encoded
    monkeypatch.setattr(
        evidence_module, "_encoded", lambda *given: stuck.set() or (freed.wait() and encode(*given))
    )
    with store.opened() as evidence:
        store.add(evidence, "OK", later=True)
        stuck.wait()
        store.add(evidence, "NG OK OK OK" + " NG" * (MOST_WAITING - 2), later=True)
        assert evidence.dropped == 2
        freed.set()
        eventually(lambda: len(store.kept()) == MOST_WAITING + 2)
    assert store.kept()[:5] == [1, 2, 3, 6, 7]


def test_a_picture_that_cannot_be_written_costs_only_itself(store):
    with store.opened() as evidence:
        (store.folder / "1").write_text("in the way")
        store.add(evidence, "NG NG")
        (store.folder / "1").unlink()
        store.add(evidence, "NG")
        assert (store.kept(), evidence.dropped) == ([1, 2, 4], 1)
