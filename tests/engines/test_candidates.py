"""What scores below the review threshold is kept aside, and alters nothing."""

import numpy as np

from inspection.recipes import Recipe
from inspection.rows import ArrayRows
from tests.engines.stand_ins import perfect
from tests.scenery import dot, plate, scratch


def test_weak_detections_are_candidates_and_the_rest_of_the_result_is_the_same(inspector):
    review = inspector.model.card.thresholds.review
    weak = [
        [90, 90, 420, 330, 0.9 * review, 1],  # A looser view of the scratch.
        [500, 100, 508, 108, 0.75 * review, 0],
        [500, 200, 508, 208, 0.4 * review, 0],  # Too weak to keep.
    ]
    pixels = dot(scratch(plate(640, 640), (100, 100), (300, 200)), 400, 500, 11)
    results = []
    for output in (perfect, lambda tile: np.vstack((perfect(tile), weak), dtype=np.float32)):
        inspector.backend.output = output
        results.append(inspector.inspect(ArrayRows(pixels), Recipe(name="r")).result)
    without, with_weak = (r.model_dump(exclude={"seconds", "candidates"}) for r in results)
    assert without == with_weak
    assert (len(without["defects"]), without["candidates_from"]) == (2, review / 2)
    assert [[c.box_xyxy for c in r.candidates] for r in results] == [[], [(500, 100, 508, 108)]]
