"""Both languages have every phrase, and every code of the station has one."""

import json
import re
from pathlib import Path
from typing import get_args

import pytest

import service
from camera.feed import FAULT_CODES as FEED_FAULTS
from camera.genicam.source import GenICamSource
from engines.faults import FAULT_CODES as PANEL_FAULTS
from engines.model import load_model
from inspection import grounds
from inspection.appearance import anomalies, streaks
from inspection.results import Verdict
from service import replay
from service.line.faults import FAULT_CODES as LINE_FAULTS
from service.panels import Origin
from service.store import recipe_versions, reviews

CONSOLE = Path(service.__file__).parent / "web" / "console"
ENTRIES = [
    next(iter(json.loads("{" + line.rstrip(",") + "}").items()))
    for file in CONSOLE.glob("words/*.js")
    for line in file.read_text("utf-8").splitlines()
    if line.startswith("  ")
]
WORDS = dict(ENTRIES)


def test_each_phrase_has_both_languages_with_the_same_blanks():
    assert len(WORDS) == len(ENTRIES) > 300
    for key, (english, chinese) in WORDS.items():
        assert set(re.findall(r"{\w+}| \| ", english)) == set(re.findall(r"{\w+}| \| ", chinese)), (
            key
        )
        assert re.search("[一-鿿]", chinese) or key in ("verdict.OK", "verdict.NG", "of"), key
        assert " | " in english or not key.startswith(("fault.", "notice.")), key


def test_every_phrase_that_a_page_names_exists():
    code = "".join(file.read_text("utf-8") for file in CONSOLE.rglob("*.js"))
    named = set(re.findall(r'\b(?:t|nothing)\("([\w.]+)"', code))
    assert len(named) > 100
    assert named - set(WORDS) == set()


@pytest.mark.parametrize(
    ("group", "codes"),
    [
        ("fault", (*FEED_FAULTS, *PANEL_FAULTS, *LINE_FAULTS, *GenICamSource.fault_codes)),
        ("ground", get_args(grounds.Code)),
        ("kind", (*anomalies._DESCRIPTIONS, streaks.STREAK, *load_model().classes)),
        ("unknown", replay.MEANINGS),
        ("label", get_args(reviews.Label)),
        ("source", get_args(recipe_versions.Source)),
        ("origin", get_args(Origin)),
        ("verdict", Verdict),
    ],
)
def test_every_code_of_the_station_has_a_phrase(group, codes):
    assert [code for code in codes if f"{group}.{code}" not in WORDS] == []
