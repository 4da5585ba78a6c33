"""From trained networks to a model folder: export, parity, calibration and the card."""

import itertools
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from engines import model as folder_layout
from engines.backends.compiling import read_graph
from engines.backends.cpu_screen import CpuScreen
from engines.backends.int8 import Ranges, measure_ranges
from engines.card import ClassCard, KnownAnswer, ModelCard, ScreenCard, Training
from engines.model import Model
from engines.pipeline import Inspector
from inspection.appearance import learn_limits
from inspection.geometry import Box
from inspection.recipes import Thresholds
from inspection.rows import Pixels
from inspection.tracing import WINDOW_PX
from networks.architectures import ARCHITECTURES
from networks.graphs import ScoredBoxes, Scores
from training import evaluation
from training.calibration import calibrate_thresholds, describe_class
from training.data.dataset import Dataset
from training.data.scenes import Mark, Scene
from training.export import export_graph
from training.parity import Reference
from training.pictures import save_predictions
from training.planning import Plan
from training.screening import calibrate_screen
from training.starting import Networks

PREDICTIONS = "predictions.png"

_PARITY_TILES = 4
_RANGE_TILES = 12
_ENOUGH_DEFECTS, _ENOUGH_SCENES = 50, 200
_PICTURED = 12


def publish(
    networks: Networks,
    plan: Plan,
    data: Dataset,
    trained_on: Training,
    folder: Path,
    deadline_s: float,
) -> ModelCard:
    """Write the model folder. Calibration uses as much held-out data as the deadline allows.

    The card is written last, so a folder that has one is complete.
    """
    known_answer, int8_ranges = _export(networks, data, folder)
    draft = ModelCard(
        name=folder.resolve().name,
        architecture=plan.architecture,
        build=plan.build,
        diou_nms=ARCHITECTURES[plan.architecture].diou_nms or None,
        channels=3 if data.channels == 3 else 1,
        tile_px=data.tile_px,
        classes=tuple(ClassCard(name=name, outlined=plan.outlined) for name in data.classes),
        thresholds=Thresholds(review=0.5, reject=0.5),
        screen=ScreenCard(reason=plan.why_dense or "not yet calibrated"),
        appearance=learn_limits((scene.pixels, scene.labelled()) for scene in data.normal()),
        trained_on=trained_on,
        known_answer=known_answer,
        int8_ranges=int8_ranges,
        sha256=folder_layout.file_hashes(folder),
    )
    card = _calibrated(Model(folder, draft), plan, data, deadline_s)
    (folder / folder_layout.CARD).write_text(card.model_dump_json(indent=2) + "\n", "utf-8")
    return card


def _export(
    networks: Networks, data: Dataset, folder: Path
) -> tuple[KnownAnswer, dict[str, Ranges]]:
    """Gives the known answer, and the detector's ranges if it still agrees in 8-bit integers."""

    def exported(graph: Scores | ScoredBoxes, file: str, size_px: int) -> Reference:
        reference = Reference(graph.eval(), _around_defects(data, size_px))
        export_graph(graph, size_px, data.channels, folder / file)
        reference.check(folder / file)
        return reference

    detector = ScoredBoxes(networks.detector, data.tile_px)
    exported(Scores(networks.outliner), folder_layout.OUTLINER, WINDOW_PX)
    screened = exported(Scores(networks.screen), folder_layout.SCREEN, data.tile_px)
    detected = exported(detector, folder_layout.DETECTOR, data.tile_px)

    rng, path = np.random.default_rng(0), folder / folder_layout.DETECTOR
    typical = [data.draw(data.tile_px, data.tile_px, 8, rng).pixels for _ in range(_RANGE_TILES)]
    ranges = measure_ranges(read_graph(path, data.tile_px, data.channels), typical)
    int8_ranges = {path.name: ranges} if detected.agrees_with(path, ranges) else {}

    clearest = int(np.argmax([boxes[:, 4].max() for boxes in detected.outputs]))
    *corners, score, _ = max(detected.outputs[clearest].tolist(), key=lambda box: box[4])
    Image.fromarray(detected.tiles[clearest].squeeze()).save(folder / folder_layout.KNOWN_TILE)
    screen_score, box = float(screened.outputs[clearest].max()), Box(*map(round, corners))
    return KnownAnswer(screen_score=screen_score, score=score, box_xyxy=box), int8_ranges


def _around_defects(data: Dataset, size_px: int) -> list[Pixels]:
    windows = []
    for scene in itertools.islice((s for s in data.held_out() if s.marks), _PARITY_TILES):
        mark, room = scene.marks[0], np.array(scene.pixels.shape[1::-1]) - size_px
        corner = np.clip(np.array((mark.x[0], mark.y[0])) - size_px // 2, 0, room.clip(min=0))
        windows.append(scene.cut(int(corner[0]), int(corner[1]), size_px, size_px).pixels)
    return windows


def _calibrated(draft: Model, plan: Plan, data: Dataset, deadline_s: float) -> ModelCard:
    left_s, screen_card = deadline_s - time.monotonic(), draft.card.screen
    with Inspector(draft, "openvino") as inspector:
        scenes = _until(deadline_s - (0 if plan.why_dense else 0.6 * left_s), data.held_out())
        outcomes = list(evaluation.run(inspector, scenes))
        thresholds = calibrate_thresholds(outcomes)
        if not plan.why_dense:
            screen_card = _screen_card(inspector, plan, data, thresholds, 0.17 * left_s)

    results = (outcome.result for outcome in outcomes[:_PICTURED])
    pictured = zip(data.held_out(), results, strict=False)
    save_predictions(pictured, draft.folder / PREDICTIONS, data.classes, thresholds.review)
    summary = evaluation.summarise(outcomes, data.classes, thresholds.review)
    measured = summary.model_dump(
        include={"images", "defects", "defects_found", "false_defects", "map50", "map50_95"},
        exclude_none=True,
    )
    classes = (describe_class(*kind, outcomes, thresholds) for kind in enumerate(data.classes))
    calibrated = {"classes": tuple(classes), "thresholds": thresholds, "screen": screen_card}
    return ModelCard(**dict(draft.card) | calibrated | {"scores": measured})


def _screen_card(
    inspector: Inspector, plan: Plan, data: Dataset, thresholds: Thresholds, pass_s: float
) -> ScreenCard:
    """`pass_s` is for each of three passes over the held-out images."""

    def detector_finds(scene: Scene, mark: Mark) -> bool:
        best = next(evaluation.run(inspector, [scene])).best_for(mark)
        return best is not None and best.score >= thresholds.review

    def held_out() -> Iterator[Scene]:
        return _until(time.monotonic() + pass_s, data.held_out())

    draft = inspector.model
    screen = CpuScreen(draft, 1)
    card = calibrate_screen(screen, data.tile_px, held_out, detector_finds, plan.outlined)
    known = draft.known_tile(), draft.card.known_answer.screen_threshold
    if screen.suspects(*known, card.second_threshold):
        return card
    # A second look that clears the known tile would fail every start-up test.
    return card.model_copy(update={"second_threshold": None, "clean_share_passed": None})


def _until(deadline_s: float, scenes: Iterable[Scene]) -> Iterator[Scene]:
    """A late run takes longer still, sooner than set its thresholds by a few images."""
    defects = 0
    for index, scene in enumerate(scenes):
        enough = defects >= _ENOUGH_DEFECTS or index >= _ENOUGH_SCENES
        if enough and time.monotonic() >= deadline_s:
            return
        defects += len(scene.marks)
        yield scene
