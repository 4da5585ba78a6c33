"""The figures of an evaluation, its pictures, its report and `aoi evaluate`."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from engines.model import BUNDLED, load_model
from inspection.geometry import Box
from inspection.records import InputError
from inspection.results import Coverage, Defect, Provenance, Result, Verdict
from service.cli import app
from training import pictures
from training.data.scenes import Mark, Scene
from training.data.simulated import simulated_scene
from training.evaluation import Outcome
from training.evaluation.assessment import flips
from training.evaluation.naming import match_classes
from training.evaluation.pixels import overlap
from training.evaluation.rates import rate
from training.evaluation.report import Report
from training.evaluation.trial import Panel, Trial

SURE = 0.999


def square(left, side=20):
    return Box(left, 0, left + side, side)


def outcome(labels, found, verdict="NG", to_detector=None):
    """Labels are (class, box); what is found is (class name, box, score)."""
    defects = [Defect.model_construct(kind=k, box_xyxy=box, score=s) for k, box, s in found]
    provenance = dict.fromkeys(Provenance.model_fields, "1") | {"dense": to_detector is None}
    result = Result(
        verdict=verdict,
        reasons=(),
        seconds=0,
        defects=defects,
        coverage=Coverage(tiles=10, tiles_to_detector=to_detector or 0),
        provenance=Provenance(**provenance),
    )
    return Outcome(tuple(Mark.of_box(*label) for label in labels), result)


def report(*passes, classes=("a", "b")):
    """Each panel is an outcome, or a dense and a screened one."""
    pairs = [both if isinstance(both, tuple) else (both, both) for both in passes]
    panels = tuple(Panel(f"panel {n}", *pair, None) for n, pair in enumerate(pairs))
    return Report(Trial(load_model(), match_classes(classes, classes), panels, (), ()))


@pytest.mark.parametrize(
    ("count", "of", "low", "high"),
    [
        (0, 10, 0, 30.85),
        (5, 10, 18.71, 81.29),
        (10, 10, 69.15, 100),
        (1, 29, 0.09, 17.76),
        (81, 263, 25.27, 36.76),
        (0, 368, 0, 1.0),
        (0, 0, 0, 100),
    ],
)
def test_bounds_are_those_of_published_clopper_pearson_tables(count, of, low, high):
    assert (rate(count, of).low, rate(count, of).high) == pytest.approx((low, high), abs=0.006)


def test_each_label_and_each_listed_defect_is_counted_once():
    labels = [(0, square(left)) for left in (0, 100, 200, 300)] + [(1, square(400, 70))]
    found = [
        ("a", square(1), SURE),
        ("a", square(2), SURE - 0.001),  # A second box on one label.
        ("b", square(100), SURE),
        ("a", square(215), SURE - 0.002),  # It touches, but does not fit.
        ("a", square(300), 0.03),  # Too weak to be listed.
        ("b", square(400, 70), SURE - 0.003),
        ("b", square(600), SURE - 0.004),
    ]
    figures = report(outcome(labels, found)).figures
    a, b = figures.classes
    assert figures.confusion == ((1, 1, 2), (0, 1, 0), (2, 1, 0))
    assert (a.precision, a.recall, a.f1, a.classification_accuracy) == (33.33, 25, 28.57, 50)
    assert a.fates == {"correct": 25, "wrong": 25, "dubious": 25, "missed": 25}
    assert (b.precision, b.recall, b.ap50) == (33.33, 100, 50)
    assert (figures.overall.recall, figures.overall.fates["correct"]) == (40, 62.5)
    assert (figures.defects_found, figures.false_defects) == (4, 1)
    sizes = [(s.from_px, s.below_px, s.found.count, s.found.of) for s in figures.sizes]
    assert sizes == [(16, 32, 3, 4), (64, 128, 1, 1)]


def test_two_classes_on_one_label_are_dubious_and_an_unscored_label_excuses_its_defect():
    both = outcome([(0, square(0))], [("b", square(0), SURE), ("a", square(1), 0.99)])
    tiny = outcome([(0, square(0))], [("b", square(0), SURE)])
    tiny = replace(tiny, marks=(replace(tiny.marks[0], rated=False),))
    figures = report(both, tiny).figures
    assert figures.confusion == ((1, 0, 0), (0, 0, 0), (0, 1, 0))
    assert figures.overall.fates["dubious"] == 100
    assert (figures.escapes.of, figures.false_rejects.of) == (1, 0)


def test_a_defect_that_the_screen_loses_is_an_escape():
    labels, found = [(0, square(0))], [("a", square(0), SURE)]
    figures = report(
        (outcome(labels, found), outcome(labels, [], "OK", to_detector=0)),
        (outcome(labels, found), outcome(labels, found, to_detector=4)),
        (outcome([], [], "OK"), outcome([], [], "ERROR", to_detector=2)),
    ).figures
    screen = figures.screen
    assert (screen.tiles_saved, screen.defects_lost, screen.verdicts_changed) == (80, 1, 2)
    assert [p.panel for p in figures.escaped] == list(screen.panels_with_losses) == ["panel 0"]
    assert (figures.escapes.percent, figures.false_rejects.percent) == (50, 100)
    assert (figures.bad_images_caught, figures.good_images_passed, figures.error_images) == (
        1,
        0,
        1,
    )


def test_a_class_that_no_label_has_is_named():
    (note,) = report(outcome([(0, square(0))], [])).cautions()
    assert note.endswith("escapes are unknown: b.")


def test_flips_for_the_worse_come_first():
    bad, good = [(0, square(0))], []

    def trial(*verdicts):
        truths = zip((bad, bad, good, good, bad), verdicts, strict=True)
        return report(*(outcome(labels, [], verdict) for labels, verdict in truths)).trial

    new, old = trial("NG", "OK", "OK", "OK", "NG"), trial("REVIEW", "NG", "NG", "OK", "OK")
    changes = [(flip.panel[-1], flip.better) for flip in flips(new, old)]
    assert changes == [("1", False), ("2", True), ("4", True), ("0", None)]


@pytest.mark.parametrize(
    ("labelled", "known", "classes", "kinds"),
    [
        (("Live Knot", "crack"), ("crack", "live_knot"), ("crack", "live_knot"), (1, 0)),
        (("划痕", "dent"), ("spot", "划痕"), ("spot", "划痕", "dent"), (1, 2)),
        (("A", "a"), ("a", "A"), ("a", "A"), (1, 0)),
        (("defect",), ("point", "line"), ("defect",), (0,)),
        (("open", "short"), ("defect",), ("defect",), (0, 0)),
    ],
)
def test_classes_are_matched_by_name(labelled, known, classes, kinds):
    naming = match_classes(labelled, known)
    assert (naming.classes, naming.kinds) == (classes, kinds)


def test_classes_with_no_name_in_common_are_refused():
    with pytest.raises(InputError, match="labels have open, short, and the model has point"):
        match_classes(("open", "short"), ("point",))


def test_pixels_count_once_across_blocks_and_only_inside_listed_boxes():
    pixels = np.zeros((300, 400, 1), np.uint8)
    pixels[140:150, 130:160] = pixels[295:, 390:] = pixels[:9, :9] = 255
    y, x = np.mgrid[140:150, 140:180].reshape(2, -1)
    mark = Mark(0, x, y, np.ones(400, np.float32))
    boxes = Box(120, 130, 170, 160), Box(125, 130, 170, 160), Box(380, 280, 400, 300)
    counts = overlap(Scene(pixels, (mark, mark)), boxes, lambda window: window[..., 0] / 255)
    assert counts == (400, 350, 200)


def test_an_excerpt_of_a_huge_frame_shows_the_defect_inside_its_box():
    row = np.zeros((1, 16384, 1), np.uint8)
    row[:, 9000:9010] = 255
    mark = Mark.of_box(0, Box(9000, 20000, 9010, 20010))
    scene = Scene(np.broadcast_to(row, (25000, 16384, 1)), (mark,))
    across = pictures.excerpt(scene, mark.box_xyxy, ())[128]
    assert across[128].tolist() == [255, 255, 255]
    assert np.flatnonzero(across[:, 1] > across[:, 0]).tolist() == [112, 144]
    assert pictures.excerpt(scene, Box(0, 0, 16384, 25000), ()).shape == (256, 256, 3)


def test_a_model_folder_gets_curves_and_predictions(tmp_path):
    pictures.save_curves({"detector": [(0, 3), (60, 1)], "screen": []}, tmp_path / "curves.png")
    found = outcome([(0, square(0))], [("划痕", square(5), SURE), ("weak", square(40), 0.1)])
    scene = Scene(np.zeros((64, 900, 1), np.uint8), found.marks, "板.png")
    pictures.save_predictions([(scene, found.result)], tmp_path / "sheet.png", ["划痕"], 0.5)
    assert Image.open(tmp_path / "curves.png").size == (1000, 420)
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
    green, orange = ((sheet == rgb).all(axis=2) for rgb in ((0, 200, 80), (255, 110, 20)))
    assert 0 < np.nonzero(green)[1].max() < 262 <= np.nonzero(orange)[1].min()
    assert not orange[45:, 330:].any()


def test_users_text_stays_text_in_the_report():
    name = "<script>$x^$"
    found = outcome([(0, square(0))], [(name, square(0), SURE)])
    page = report(found, classes=(name, "_b")).html(name, [name])
    assert "<script" not in page
    assert "&lt;script&gt;$x^$" in page
    chart = pictures.Chart("", "", "", {name: ([0], [0]), "_b": ([0], [0])})
    assert b">&lt;script&gt;$x^$<" in pictures.svg(chart)


def test_the_command_scores_a_folder_compares_two_models_and_writes_a_report(tmp_path):
    for folder in ("images", "masks"):
        (tmp_path / "set" / folder).mkdir(parents=True)
    for seed, name in enumerate(("good", "found", "unseen&", "unlabelled")):
        pixels = simulated_scene(640, 640, 0, np.random.default_rng(seed)).pixels[..., 0]
        mask = np.zeros_like(pixels)
        if name in ("found", "unlabelled"):
            pixels[300:316, 200:216] = 255
        if name in ("found", "unseen&"):
            mask[300:316, 200:216] = 255
            Image.fromarray(mask).save(tmp_path / f"set/masks/{name}_mask.png")
        Image.fromarray(pixels).save(tmp_path / f"set/images/{name}.png")
    unproven = shutil.copytree(BUNDLED, tmp_path / "other") / "card.json"
    unproven.write_text(json.dumps(json.loads(unproven.read_text()) | {"scores": {}}))

    page = tmp_path / "report.html"
    options = ["--json", "--report", str(page), "--against", str(unproven.parent)]
    run = CliRunner().invoke(app, ["evaluate", str(tmp_path / "set"), *options])
    assert run.exit_code == 0, run.exception
    figures = json.loads(run.stdout)
    assert (figures["images"], figures["defects_found"], figures["false_defects"]) == (4, 1, 1)
    assert figures["class_blind"]
    assert (figures["escapes"]["percent"], figures["false_rejects"]["percent"]) == (50, 50)
    assert figures["pixels"]["iou"] == pytest.approx(33, abs=6)
    assert (figures["screen"]["tiles"], figures["screen"]["defects_lost"]) == (4, 0)
    changes = [(flip["panel"], flip["against"], flip["better"]) for flip in figures["flips"]]
    assert changes == [
        ("images/unseen&.png", Verdict.REVIEW, False),
        ("images/good.png", Verdict.REVIEW, True),
    ]
    text = page.read_text("utf-8")
    assert (text.count("data:image/png"), text.count("data:image/svg")) == (2, 2)
    assert "unseen&amp;.png" in text
    assert "no val part" in text


def test_a_report_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    run = CliRunner().invoke(app, ["evaluate", "simulator", "--report", f"{tmp_path}/no/a.html"])
    assert "in a folder that exists" in str(run.exception)
