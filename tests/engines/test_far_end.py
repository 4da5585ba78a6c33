"""A scratch that the detector sees only where it ends."""

import pytest

from inspection.recipes import Recipe
from inspection.rows import ArrayRows
from tests.engines.stand_ins import nothing, perfect
from tests.scenery import plate, scratch

TOLERANT = Recipe.model_validate(
    {
        "name": "tolerant",
        "mm_per_px": {"across": 0.02, "along": 0.02},
        "sizes": {"line": {"ignore_up_to": {"length_mm": 32.25}}},
    }
)


def only_the_end(tile):
    ends_here = tile[:20].max() > 200 > tile[-20:].max()
    return perfect(tile) if ends_here else nothing(tile)


@pytest.mark.parametrize(("top", "verdict"), [(1283, "REVIEW"), (2300, "OK")])
def test_it_passes_a_size_table_only_if_it_was_followed_to_its_start(inspector, top, verdict):
    inspector.backend.output = only_the_end
    pixels = scratch(plate(640, 3160), (200, top), (330, 2900), 1)
    result = inspector.inspect(ArrayRows(pixels), TOLERANT).result
    assert [d.length_mm < 32.25 for d in result.defects] == [True]
    assert result.verdict == verdict
    assert ("unmeasured" in [a.kind for a in result.anomalies]) == (verdict == "REVIEW")
