"""Labels that are huge or damaged give problems, and never an exception."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.bad_files import GREY, LABELS
from inspection.records import InputError
from tests.fuzzing import EFFORT, damaged_text, rounds
from tests.training.data.folders import found, told, write
from tests.training.data.test_forms import FORMS, cvat, labelme, read
from training.data.catalog import read_catalog
from training.data.census import take_census
from training.data.forms.namesakes import Candidate, Namesakes

TEXTS = {
    form: {name: json.dumps(c) if isinstance(c, dict) else c for name, c in files.items()}
    for form, files in (
        FORMS
        | {
            "cvat polyline": {"x.xml": cvat("polyline", 'points="1,2;30.5,40"')},
            "cvat turned": {"x.xml": cvat("box", 'xtl="1" ytl="2" xbr="9" ybr="9" rotation="9"')},
            "labelme points": {"a.json": labelme("points", [[3, 4], [10, 20]])},
            "lists": {
                "data.yaml": 'names: {0: "\\U00005212"}\nnc: 1\ntrain: ["Images"]\nval: val.txt',
                "val.txt": "Images/a.PNG",
                "a.txt": "0 .5 .5 .1 .1",
            },
        }
    ).items()
    if form != "masks"
}


@pytest.mark.parametrize("name", LABELS)
def test_labels_past_a_limit_are_refused(tmp_path, name):
    file, make, refusal = LABELS[name]
    make(write(tmp_path, {"a.png": GREY}) / file)
    try:
        catalog = read_catalog(tmp_path, use="check")
        said = told(catalog)
        assert (found(catalog), catalog.left_out) == ({}, 1) or file == "data.yaml"
    except InputError as error:
        said = str(error)
    (tmp_path / file).unlink()
    assert refusal in said


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", TEXTS)
def test_fuzzed_labels(tmp_path, form):
    write(tmp_path, {"Images/a.PNG": None})
    for rng in rounds(10, form):
        name = rng.choice(list(files := TEXTS[form]))
        with suppress(InputError):
            catalog = read(tmp_path, files | {name: damaged_text(files[name], rng)})
            take_census(catalog).model_dump_json()
            for _, left, top, right, bottom in found(catalog).get("Images/a.PNG", ()):
                assert 0 <= left < right <= 100
                assert 0 <= top < bottom <= 60


FOLDERS, NAMES = st.frozensets(st.sampled_from("abcde")), st.sampled_from("xyz")


@settings(derandomize=True, max_examples=100 * EFFORT, deadline=None)
@given(st.lists(st.tuples(NAMES, FOLDERS, st.booleans()), max_size=6), FOLDERS, NAMES)
def test_the_search_among_namesakes_finds_what_comparing_them_all_does(images, hints, name):
    candidates = [Candidate(Path(str(n)), *image) for n, image in enumerate(images)]
    likeness = {
        c.image: (len(c.folders & hints) + c.in_part, c.name == name, -len(c.folders - hints))
        for c in candidates
    }
    best = [image for image in likeness if likeness[image] == max(likeness.values())]
    assert Namesakes(candidates).likeliest(hints, name) == best[-2:]
