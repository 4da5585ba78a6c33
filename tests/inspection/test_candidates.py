from inspection.candidates import MOST_CANDIDATES, Candidates
from inspection.detections import Detection
from inspection.geometry import Box
from inspection.recipes import Scale


def seen(kind, score, *box):
    return Detection(kind, score, Box(*box), Box(0, 0, 640, 640))


def test_pieces_of_one_thing_are_one_candidate_and_views_of_a_listed_one_are_none():
    candidates = Candidates(0.2)
    candidates.add([seen("line", 0.3, 0, 0, 5, 90), seen("line", 0.4, 0, 80, 5, 200)])
    candidates.add([seen("line", 0.3, 390, 390, 450, 450), seen("line", 0.3, 440, 440, 500, 500)])
    candidates.add([seen("point", 0.25, 380, 310, 388, 318)])
    found = candidates.defects([seen("line", 0.9, 300, 300, 400, 400)], Scale())
    assert sorted((d.kind, d.score, d.box_xyxy) for d in found) == [
        ("line", 0.4, (0, 0, 5, 200)),
        ("point", 0.25, (380, 310, 388, 318)),
    ]
    assert candidates.complete_from == 0.2


def test_past_the_limit_the_weakest_go_and_the_record_says_from_where_none_is_missing():
    candidates = Candidates(0.2)
    for n in range(MOST_CANDIDATES + 2):
        candidates.add([seen("point", 0.3 + n / 1000, 10 * n, 0, 10 * n + 5, 5)])
    assert len(candidates.defects([], Scale())) == MOST_CANDIDATES
    assert 0.301 < candidates.complete_from < 0.30101
