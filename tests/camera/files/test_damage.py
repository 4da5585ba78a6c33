"""Damaged image files are refused or read right. None passes for another, whole image."""

import numpy as np
import pytest

from benchmarks.bad_files import IMAGES, picture
from camera.files.reader import FileRows
from inspection.records import InputError
from tests.camera.files.test_reader import FORMS
from tests.fuzzing import damaged_bytes, rounds

LOSSY = {
    "jpeg": lambda path: path.write_bytes(picture("JPEG")),
    "progressive jpeg": lambda path: path.write_bytes(picture("JPEG", progressive=True)),
    "webp": lambda path: path.write_bytes(picture("WEBP")),
}


def read(path):
    """As the pipeline does: a band at a time."""
    with FileRows(path) as rows:
        bands = []
        for top in range(0, rows.height, 640):
            rows.release(top)
            bands.append(np.array(rows.read(top, bottom := min(top + 640, rows.height))))
            assert (bands[-1].shape, bands[-1].dtype) == ((bottom - top, rows.width, 1), np.uint8)
        rows.confirm()
    return np.concatenate(bands)


def read_or_none(path, data):
    path.write_bytes(data)
    try:
        return read(path)
    except InputError:
        return None


@pytest.mark.parametrize("name", IMAGES)
def test_a_lying_header_or_a_bomb_is_refused(tmp_path, name):
    make, refusal = IMAGES[name]
    (path := tmp_path / "image").write_bytes(make())
    with pytest.raises(InputError, match=refusal):
        read(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", FORMS | LOSSY)
def test_fuzzed_files_are_refused_unless_nothing_in_them_shows_the_damage(tmp_path, form):
    (FORMS | LOSSY)[form](path := tmp_path / "image")
    data, whole = path.read_bytes(), read(path)
    for number, rng in enumerate(rounds(15, form)):
        pixels = read_or_none(path, damaged_bytes(data, rng))
        if pixels is not None:
            assert pixels.size <= 8 * len(data) or "png" in form or form == "webp", number
            # Only a PNG has checksums over all of it.
            assert "png" not in form or np.array_equal(pixels, whole), number


@pytest.mark.parametrize("form", FORMS | LOSSY)
def test_fuzzed_files_that_lack_a_piece_never_give_other_pixels(tmp_path, form):
    (FORMS | LOSSY)[form](path := tmp_path / "image")
    data, whole = path.read_bytes(), read(path)
    for number, rng in enumerate(rounds(4, form)):
        end_mark = data[-12:] if "png" in form else data[-2:] if "jpeg" in form else b""
        cut = data[: rng.randrange(len(data) - 16)] + rng.choice([b"", end_mark])
        pixels = read_or_none(path, cut)
        assert pixels is None or np.array_equal(pixels, whole), number
