"""Replays over stored panels, and the candidates that make a lower threshold possible."""

import json
from contextlib import closing

import pytest

from benchmarks import history
from engines.model import load_model
from inspection.detections import Detection
from inspection.geometry import Box
from inspection.recipes import Recipe, Scale, Thresholds
from inspection.rules import judge
from inspection.stitching import stitch
from service.cli import main
from service.replay import ReplayScope, replay
from service.store import recipe_versions, reviews
from service.store.database import Database
from service.store.reviews import NewDecision, NewMark
from tests.service.sample_panels import PANEL, record

MODEL = load_model()
STRICT = Recipe(name="r", thresholds={"review": 0.6, "reject": 0.8})
LAX = {"sizes": {"line": {"ignore_up_to": {"length_mm": 1}}}}
WIDE = {"ignored": [{"name": "all", "box_mm": (0, 0, 9, 9)}]}


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "panels.sqlite")) as opened:
        with opened.writing() as connection:
            recipe_versions.add(connection, STRICT, "file")
        yield opened


def found(*scores, **changes):
    return tuple(PANEL.defects[0].model_copy(update={"score": s} | changes) for s in scores)


def store(database, defects=(), recipe=STRICT, model=MODEL.sha256, faults=(), **changes):
    used = {"model_sha256": model, "recipe": recipe.name, "recipe_sha256": recipe.sha256}
    given = judge(defects, (), faults, PANEL.coverage, recipe, STRICT.thresholds)._asdict()
    given |= {"defects": defects, "faults": faults, "candidates_from": 0.3}
    provenance = PANEL.provenance.model_copy(update=used | {"dense": True})
    return database.add(record(**given | {"provenance": provenance} | changes))


def replayed(database, scope=None, **changes):
    draft = Recipe(**dict(STRICT) | changes)
    return replay(database.engine, MODEL, "r", draft, ReplayScope(**scope or {}))


def flips(report):
    return [(c.before, c.after, [flip.id for flip in c.flips]) for c in report.changes]


def test_it_lists_what_becomes_ok_with_the_confirmed_bad_first(database):
    panels = [store(database, found(0.9)) for _ in range(5)]
    store(database, found(0.9, length_mm=1.1))
    store(database)
    for index, verdicts in {0: ["NG"], 1: ["NG", "OK"]}.items():
        for verdict in verdicts:
            decision = NewDecision(verdict=verdict, reason="seen", author="A")
            reviews.add_decision(database, panels[index], decision)
    for index, labels in {2: ["dust", "real"], 3: ["real", "false"]}.items():
        for label in labels:
            reviews.add_mark(database, panels[index], NewMark(defect=0, label=label, author="A"))
    report = replayed(database, **LAX)
    assert flips(report) == [("NG", "OK", [3, 1, 5, 4, 2])]
    (change,) = report.changes
    assert (change.panels, change.reviewed_bad, change.reviewed_good) == (5, 2, 1)
    assert (report.before["OK"], report.after["OK"], report.unknowns) == (1, 6, {})
    assert flips(replayed(database, {"last": 4, "listed": 1}, **LAX)) == [("NG", "OK", [5])]


def test_a_lower_threshold_uses_candidates_and_says_where_they_end(database):
    store(database, candidates=found(0.5))
    store(database, candidates=found(0.35))
    store(database, candidates_from=0.55)
    store(database, candidates_from=None)  # As format 1 has it.
    report = replayed(database, thresholds={"review": 0.4, "reject": 0.8})
    assert flips(report) == [("OK", "REVIEW", [1])]
    assert report.unknowns == {"boxes_only": 1, "below_kept": 2}


@pytest.mark.parametrize(
    ("stored", "draft", "unknown"),
    [
        ({}, {"roi": {"left": 0, "top": 0, "width": 50, "height": 9}}, "imaging"),
        ({}, {"mm_per_px": {"across": 0.03}}, "imaging"),
        ({}, WIDE, "masked"),
        ({"recipe": Recipe(name="r")}, {}, "old_record"),
        ({"defects": found(0.7)}, {"thresholds": {"review": 0.8, "reject": 0.8}}, "unexplained"),
    ],
)
def test_it_says_what_stored_panels_cannot_show(database, stored, draft, unknown):
    store(database, **stored)
    assert replayed(database, **draft).unknowns == {unknown: 1}


def test_a_record_of_format_1_holds_nothing_below_its_own_recipes_threshold(database):
    strict = Recipe(name="r", thresholds={"review": 0.99, "reject": 0.99})
    with database.writing() as connection:
        recipe_versions.add(connection, strict, "file")
    store(database, recipe=strict, candidates_from=None)
    assert replayed(database, **dict(strict)).unknowns == {}
    lower = {"review": 0.98, "reject": 0.99}
    assert replayed(database, thresholds=lower).unknowns == {"below_kept": 1}


def test_it_is_unsure_where_another_threshold_would_join_boxes_otherwise(database):
    side, lower = MODEL.card.tile_px, Thresholds(review=0.6, reject=0.65)
    first, second = Box(0, 0, side, 9), Box(side - 10, 0, 2 * side - 10, 9)
    halves = [
        Detection(kind="line", score=0.9, box=Box(side - 40, 2, side, 6), tile=first),
        Detection(kind="line", score=0.7, box=Box(side - 10, 2, side + 30, 6), tile=second),
    ]
    apart, joined = (
        tuple(each.defect for each in stitch(halves, (), (), thresholds, Scale()))
        for thresholds in (STRICT.thresholds, lower)
    )
    assert ([d.length_px for d in apart], [d.length_px for d in joined]) == ([40, 40], [70])
    coverage = PANEL.coverage.model_copy(update={"region_xyxy": first | second})
    store(database, apart, coverage=coverage)
    store(database, found(0.9, outlined=False), coverage=coverage)
    sizes = {"line": {"ignore_up_to": {"length_mm": 1}}}  # Each half passes, and the whole not.
    assert replayed(database, sizes=sizes).unknowns == {}
    (change,) = replayed(database, sizes=sizes, thresholds=lower).changes
    assert [(flip.id, flip.unknowns) for flip in change.flips] == [(2, ()), (1, ("rejoined",))]


def test_golden_checks_are_not_replayed():
    with pytest.raises(ValueError, match="'line' or 'upload'"):
        ReplayScope(origin="golden")


def test_what_was_not_inspected_never_becomes_ok(database):
    store(database, found(0.9), faults=PANEL.faults)
    store(database, found(0.9), model="another")
    store(database, found(0.9), origin="upload")
    store(database, found(0.9), recipe=Recipe(name="another"))
    report = replayed(database, **LAX)
    assert (report.panels, report.left_out) == (0, {"not_inspected": 1, "other_model": 1})


def test_a_draft_is_compared_with_the_version_in_force(database):
    store(database, found(0.9))
    with database.writing() as connection:
        recipe_versions.add(connection, Recipe(**dict(STRICT) | WIDE), "edit")
    assert flips(replayed(database, **WIDE)) == []
    assert flips(replayed(database)) == [("OK", "NG", [1])]


def test_the_command_flips_nothing_for_an_unchanged_recipe(tmp_path, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["aoi", "replay", *arguments, "--data-dir", str(folder)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    history.fill(folder := tmp_path / "数据 #1", 1200)
    status, said = run("lgp-17", "--json")
    report = json.loads(said)
    assert (status, report["changes"], report["unknowns"]) == (0, [], {})
    assert report["panels"] + sum(report["left_out"].values()) == 1194  # Six are uploads.
    status, said = run("lgp-17-graded", "--over", "lgp-17")
    assert status == 1
    assert "go from NG to OK; reviewers confirmed 0 of them bad" in said
    status, said = run("lgp-17-graded")
    assert status == 2
    assert "--over" in said
