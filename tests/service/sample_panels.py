"""Records for tests of the store."""

import time
from datetime import datetime

from service.panels import NewPanel

# As format 1 stores it. Every later release must read it.
RECORD = """{"part_id": "A/1", "lot": "L", "origin": "line", "started_at": "2027-01-02T08:00:00Z",
"verdict": "NG", "reasons": ["r"], "seconds": 1.5, "defects": [{"kind": "line", "score": 0.9,
"box_xyxy": [1, 2, 30, 6], "length_px": 29.0, "width_px": 4.0, "length_mm": 0.55, "width_mm": 0.08,
"outlined": true}], "anomalies": [{"kind": "streak", "box_xyxy": [1, 2, 3, 4], "detail": "d"}],
"faults": [{"code": "deadline", "message": "m"}], "coverage": {"rows": 9, "tiles": 1,
"tiles_to_detector": 1, "rows_expected": 9, "tiles_expected": 1, "tiles_overflowed": 0,
"region_xyxy": [0, 0, 99, 9], "healthy": true}, "provenance": {"model": "m", "model_sha256": "a",
"recipe": "r", "recipe_sha256": "b", "backend": "openvino", "dense": false,
"simulated_camera": true, "simulated_model": true}, "finished_at": "2027-01-02T08:00:01.500000Z",
"crops_xyxy": [[0, 0, 70, 9]]}"""
PANEL = NewPanel.model_validate_json(RECORD)


def record(verdict="OK", at=PANEL.started_at, kinds=(), **changes):
    """A line panel with one defect for each of `kinds`, and no part ID or lot unless given."""
    defects = [PANEL.defects[0].model_copy(update={"kind": kind}) for kind in kinds]
    started_at = datetime.fromisoformat(at) if isinstance(at, str) else at
    plain = {"part_id": None, "lot": None, "anomalies": (), "faults": (), "crops_xyxy": ()}
    given = {"verdict": verdict, "started_at": started_at, "defects": defects}
    return NewPanel(**dict(PANEL) | plain | given | changes)


def eventually(condition):
    assert any(condition() or time.sleep(0.02) for _ in range(3000))
