import json
import os
import subprocess
import sys

import pytest
from PIL import Image

from tests.scenery import dot, plate

_AOI = """
import sys
sys.modules["torch"] = None  # As in the base install.
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(9))
from service.cli import main
main()
"""


@pytest.fixture
def aoi(tmp_path):
    Image.fromarray(plate(700, 640)).save(tmp_path / "good.png")
    Image.fromarray(dot(plate(700, 640), 200, 300, 11)).save(tmp_path / "缺陷[b].TIF")
    (tmp_path / "home").mkdir()
    environment = {k: v for k, v in os.environ.items() if k != "CI"} | {
        "HOME": str(tmp_path / "home")
    }

    def run(*words):
        command = [sys.executable, "-c", _AOI, *words]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


def test_json_has_one_object_a_file_in_order_and_error_exits_with_2(aoi):
    done = aoi("inspect", "--json", "./good.png", "missing.png", "缺陷[b].TIF")
    good, missing, bad = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 2
    assert (good["image"], good["verdict"], good["reasons"]) == ("./good.png", "OK", [])
    assert (good["coverage"]["rows"], good["coverage"]["tiles"]) == (640, 2)
    assert (missing["verdict"], missing["reasons"]) == ("ERROR", ["the file does not exist"])
    assert missing["defects"] == missing["anomalies"] == []
    assert (bad["image"], bad["verdict"]) == ("缺陷[b].TIF", "NG")
    assert bad["defects"][0]["box_xyxy"] == pytest.approx([195, 295, 206, 306], abs=1)
    assert bad["provenance"]["simulated_model"]


def test_a_good_image_exits_with_0_and_leaves_no_trace(aoi, tmp_path):
    done = aoi("inspect", "good.png")
    assert (done.returncode, done.stderr) == (0, "")
    assert "seen only simulated plates" in done.stdout
    assert not list((tmp_path / "home").iterdir())


def test_the_table_names_the_rule_and_pictures_overwrite_nothing(aoi, tmp_path):
    done = aoi("inspect", "缺陷[b].TIF", "缺陷[b].TIF", "--annotate", "out")
    assert done.returncode == 1
    assert "NG  缺陷[b].TIF" in done.stdout
    assert "no point is allowed" in done.stdout
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert names == {"缺陷[b].annotated.png", "缺陷[b].annotated-2.png"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("inspect", "good.png", "--recipe", "lgp-99"), "one of lgp-17"),
        (("inspect", "good.png", "--model", "home"), "not a model folder"),
        (("inspect", "good.png", "--backend", "abacus"), "no back end 'abacus'"),
        (("train", "simulator", "--out", "m"), "pip install '.[train]'"),
    ],
)
def test_a_command_that_cannot_run_says_why_and_exits_with_2(aoi, words, message):
    done = aoi(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
