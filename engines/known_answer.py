"""The start-up test: a back end must say about the model's own tile what PyTorch said."""

from engines.backends.protocol import Backend, BackendError, Request
from engines.model import Model
from inspection.geometry import Box

# Wide enough for bf16 and FP16; a wrong layout, a stale engine or a dead device is far outside.
_SCORE_TOLERANCE = 0.1
_LEAST_IOU = 0.5


def check_known_answer(backend: Backend, model: Model) -> None:
    known, tile = model.card.known_answer, model.known_tile()
    least_score = max(known.score - _SCORE_TOLERANCE, known.score / 2)
    request = Request(least_score, known.screen_threshold if backend.screens else None, rank=0)
    candidates = backend.scan(tile, (0,), request)[0].result().candidates
    if candidates is None:
        raise BackendError(f"{backend.name} failed the start-up test: its screen missed the defect")
    expected = known.box_xyxy.grown(2)
    if not any(
        score <= known.score + _SCORE_TOLERANCE
        and Box(*map(round, corners)).grown(2).iou(expected) >= _LEAST_IOU
        for *corners, score, _ in candidates.tolist()
    ):
        raise BackendError(
            f"{backend.name} failed the start-up test: it did not give the score of "
            f"{known.score:.2f} at {tuple(known.box_xyxy)} for the model's known tile"
        )
