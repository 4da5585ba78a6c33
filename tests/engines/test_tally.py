import gc
import weakref

from engines.tally import Tally
from inspection.recipes import Recipe
from inspection.rows import ArrayRows
from tests.engines.stand_ins import perfect
from tests.scenery import dot, plate


def test_a_finished_panel_is_freed_without_the_garbage_collector(inspector, monkeypatch):
    tallies, add = weakref.WeakSet(), Tally.add
    monkeypatch.setattr(Tally, "add", lambda tally, band: tallies.add(tally) or add(tally, band))
    inspector.backend.output = perfect
    gc.disable()
    try:
        rows = ArrayRows(dot(plate(640, 640), 400, 500, 11))
        assert len(inspector.inspect(rows, Recipe(name="r")).result.defects) == 1
        assert not tallies
    finally:
        gc.enable()
