"""Files that must be refused, each with a pattern for the refusal. Tests use them too."""

import base64
import io
import json
import os
import shutil
import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from engines.model import BUNDLED, CARD, DETECTOR, KNOWN_TILE, OUTLINER, SCREEN, file_hashes

GREY = np.random.default_rng(0).integers(90, 130, (64, 64), np.uint8)
MILLION = 1_000_000


def picture(form: str, **options: Any) -> bytes:
    Image.fromarray(GREY).save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def png(width: int, height: int, rows: int = 1, interlaced: bool = False, empty: int = 0) -> bytes:
    """A black one that holds only `rows`, after so many `empty` chunks."""

    def chunk(kind: bytes, data: bytes = b"") -> bytes:
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, interlaced))
    data = chunk(b"IDAT") * empty + chunk(b"IDAT", zlib.compress(bytes((width + 1) * rows)))
    return b"\x89PNG\r\n\x1a\n" + header + data + chunk(b"IEND")


def jpeg(width: int, height: int, progressive: bool = False) -> bytes:
    data = picture("JPEG", progressive=progressive)
    size = data.index(b"\xff\xc2" if progressive else b"\xff\xc0") + 5
    return data[:size] + struct.pack(">HH", height, width) + data[size + 4 :]


def bmp(width: int, height: int, run_lengths: bool = False) -> bytes:
    data = bytearray(picture("BMP"))
    data[18:26], data[30] = struct.pack("<ii", width, height), run_lengths
    return bytes(data[:1078] + b"\xff\x80\0\0\0\1" if run_lengths else data)


def tiff(tiled: bool = False, compression: str | None = "zlib", **tags: Any) -> bytes:
    """With these tags overwritten."""
    layout = {"tile": (16, 16)} if tiled else {"rowsperstrip": 8}
    tifffile.imwrite(file := io.BytesIO(), GREY, compression=compression, **layout)
    file.seek(0)
    with tifffile.TiffFile(file) as written:
        for name, value in tags.items():
            written.pages.first.tags[name].overwrite(value, dtype="I")
    return file.getvalue()


def _tiff_of_one_strip(strip: bytes) -> bytes:
    tags = {"RowsPerStrip": 64, "StripByteCounts": len(strip)}
    return tiff(StripOffsets=len(tiff(StripOffsets=0, **tags)), **tags) + strip


def _tiff_that_counts(strips: int) -> bytes:
    entry = struct.pack("<HH", 273, 4)
    return tiff().replace(entry + struct.pack("<I", 8), entry + struct.pack("<I", strips))


def _tiff_that_loops() -> bytes:
    data = bytearray(tiff())
    end = 10 + 12 * data[8]
    data[end : end + 4] = data[4:8]
    return bytes(data)


def _deflated_zeros(mebibytes: int) -> bytes:
    packer = zlib.compressobj()
    first, later = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    return first + later * (mebibytes - 1)


def _jpeg_of_scans(scans: int) -> bytes:
    Image.new("L", (4000, 4000), 110).save(file := io.BytesIO(), "JPEG", progressive=True)
    data = file.getvalue()[:-2]
    return data + data[data.rindex(b"\xff\xda") :] * scans + b"\xff\xd9"


IMAGES: dict[str, tuple[Callable[[], bytes], str]] = {
    "PNG of a terapixel": (lambda: png(MILLION, MILLION), "too large"),
    "TIFF of a terapixel": (lambda: tiff(ImageWidth=MILLION, ImageLength=MILLION), "too large"),
    "BMP of a terapixel": (lambda: bmp(MILLION, MILLION), "too large"),
    "PGM of a terapixel": (lambda: b"P5 1000000 1000000 255 x", "too large"),
    "JPEG of 4 gigapixels": (lambda: jpeg(65500, 65500), "too large"),
    "PNG of 1 x 2 billion px": (lambda: png(1, 2000 * MILLION, MILLION), "too large"),
    "PNG with 1 row of 40,000": (lambda: png(40_000, 40_000), "truncated"),
    "PNG with 1 row of 64": (lambda: png(64, 64), "truncated"),
    "interlaced PNG with 1 row": (lambda: png(40_000, 40_000, interlaced=True), "truncated"),
    "PNG of 3 million empty chunks": (lambda: png(5000, 5000, empty=3 * MILLION), "damaged"),
    "JPEG with 64 rows of 640": (lambda: jpeg(64, 640), "truncated"),
    "JPEG of 2 kB and 2 gigapixels": (lambda: jpeg(45_000, 45_000), "truncated"),
    "progressive JPEG of 2 kB and 2 gigapixels": (lambda: jpeg(45_000, 45_000, True), "truncated"),
    "JPEG of 5,000 scans": (lambda: _jpeg_of_scans(5000), "damaged"),
    "BMP with 64 rows of 40,000": (lambda: bmp(40_000, 40_000), "truncated"),
    "run-length BMP with 1 row": (lambda: bmp(40_000, 40_000, True), "truncated"),
    "TIFF whose strip inflates to 2 GiB": (
        lambda: _tiff_of_one_strip(_deflated_zeros(2048)),
        "damaged",
    ),
    "TIFF of 4 billion strips": (lambda: _tiff_that_counts(4000 * MILLION), "damaged"),
    "TIFF with 8 strips of 100,000": (lambda: tiff(ImageLength=800_000), "damaged"),
    "TIFF with 8 strips of 4": (lambda: tiff(ImageLength=32), "damaged"),
    "TIFF of 8 billion tiles": (
        lambda: tiff(True, ImageWidth=90_000, ImageLength=90_000, TileWidth=1, TileLength=1),
        "damaged",
    ),
    "TIFF with a tile of a terapixel": (
        lambda: tiff(True, TileWidth=1 << 20, TileLength=1 << 20),
        "too large|damaged",
    ),
    "TIFF of RGB in one channel": (lambda: tiff(PhotometricInterpretation=2), "damaged"),
    "TIFF whose directory loops": (_tiff_that_loops, "damaged|several images"),
}


def _sparse(path: Path, size: int = 1 << 40) -> None:
    path.touch()
    os.truncate(path, size)


def _pipe(path: Path) -> None:
    path.unlink(missing_ok=True)
    os.mkfifo(path)


def _coco(annotations: list[dict[str, Any]], classes: int = 1) -> str:
    return json.dumps(
        {
            "images": [{"id": 1, "file_name": "a.png"}],
            "annotations": [{"image_id": 1, "category_id": 0} | each for each in annotations],
            "categories": [{"id": n, "name": f"c{n}"} for n in range(classes)],
        }
    )


def _cvat(shape: str) -> str:
    return f'<annotations><image name="a.png"><{shape} label="c"/></image></annotations>'


def _inset(side: int) -> str:
    mask = base64.b64encode(png(side, side, side)).decode()
    shape = {"label": "c", "shape_type": "mask", "points": [[0, 0]], "mask": mask}
    return json.dumps({"shapes": [shape]})


def _laughs() -> str:
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    return f'<!DOCTYPE a [<!ENTITY e0 "ha">{entities}]><annotation>&e12;</annotation>'


_SCRIBBLE = np.random.default_rng(0).integers(0, 64, 200_000).tolist()
_SQUARES = [{"segmentation": [[x, y, 64, y, 64, 64, x, 64]]} for x in range(9) for y in range(9)]

Writer = Callable[[Path], object]


def _text(make: Callable[[], str]) -> Writer:
    return lambda path: path.write_text(make())


LABELS: dict[str, tuple[str, Writer, str]] = {
    "JSON of a terabyte": ("x.json", _sparse, "larger than the limit"),
    "JSON nested a million deep": ("x.json", _text(lambda: "[" * MILLION), "nested"),
    "JSON of 6 million lists": ("x.json", _text(lambda: "[]," * 6 * MILLION), "more than 5000000"),
    "JSON with a million digits": ("x.json", _text(lambda: "9" * MILLION), "digits"),
    "XML with a trillion laughs": ("a.xml", _text(_laughs), "entities"),
    "XML with an external entity": (
        "a.xml",
        _text(lambda: '<!DOCTYPE a [<!ENTITY e SYSTEM "a.png">]><annotation>&e;</annotation>'),
        "entities",
    ),
    "XML nested a million deep": ("a.xml", _text(lambda: "<a>" * MILLION), "nested"),
    "XML of 6 million elements": ("a.xml", _text(lambda: "<a/>" * 6 * MILLION), "more than"),
    "XML with an endless tag": ("a.xml", _text(lambda: '<a b="' + "c" * (20 << 20)), "a tag of"),
    "YAML with aliases": ("data.yaml", _text(lambda: "a: &a [x, x]\nnames: [*a, *a]"), "alias"),
    "YAML nested 100,000 deep": ("data.yaml", _text(lambda: "[" * 100_000), "nested"),
    "YOLO of 5 million lines": ("a.txt", _text(lambda: "x\n" * 5 * MILLION), "20000 lines"),
    "YOLO of 5,000 wrong lines": ("a.txt", _text(lambda: "x\n" * 5000), "first 1000 errors"),
    "COCO of 21,000 boxes on one image": (
        "x.json",
        _text(lambda: _coco([{"bbox": [1, 1, 2, 2]}] * 21_000)),
        "more than 20000 labels",
    ),
    "COCO of 11,000 classes": ("x.json", _text(lambda: _coco([], 11_000)), "10000 classes"),
    "COCO with an endless run": (
        "x.json",
        _text(lambda: _coco([{"segmentation": {"size": [64, 64], "counts": "o" * MILLION}}])),
        "run lengths are damaged",
    ),
    "runs of a terapixel": (
        "x.xml",
        _text(
            lambda: _cvat(
                f'mask left="0" top="0" width="{MILLION}" height="{MILLION}" '
                f'rle="{"0,1000000000," * 1000}0"'
            )
        ),
        "too many times over",
    ),
    "a polygon that crosses itself a billion times": (
        "x.json",
        _text(lambda: _coco([{"segmentation": [_SCRIBBLE]}])),
        "cross one row",
    ),
    "a polygon of a billion px": (
        "x.xml",
        _text(lambda: _cvat('polygon points="0,0;1e9,0;0,1e9"')),
        "far beyond its image",
    ),
    "81 polygons of the whole image": ("x.json", _text(lambda: _coco(_SQUARES)), "too many times"),
    "LabelMe with a mask far larger than its image": (
        "a.json",
        _text(lambda: _inset(4200)),
        "too many times over",
    ),
}
"""Each lies beside `a.png`."""


def _zone(name: object, box_mm: object = (0, 0, 9, 9)) -> str:
    return f'[[zones]]\nname = "{name}"\nbox_mm = {json.dumps(box_mm)}\n'


def _bands(count: int) -> str:
    bands = ",".join(f"{{length_mm={n + 2},allowed=1}}" for n in range(count))
    return f"sizes.point = {{ ignore_up_to = {{ length_mm = 1 }}, bands = [{bands}] }}"


TOML: dict[str, tuple[Writer, str]] = {
    "of a terabyte": (_sparse, "larger than the limit"),
    "that is a pipe with no writer": (_pipe, "empty"),
    "nested 100,000 deep": (_text(lambda: "a = " + "[" * 100_000), "nested"),
    "with a key of 400,000 parts": (_text(lambda: "a." * 400_000 + "a = 1"), "nested"),
    "with such a key between strings": (
        _text(lambda: 'a = {b = """\n""", ' + '"#=".' * 100_000 + "c = '''\n'''}"),
        "nested",
    ),
    "with 500,000 digits": (_text(lambda: "a = " + "9" * 500_000), "digits"),
    "with 4,000 hexadecimal digits": (_text(lambda: "a = 0x" + "f" * 4000), "digits"),
    "with 400 digits in quotes": (_text(lambda: f"a = '{'9' * 400}'"), "digits"),
    "with 60,000 values": (_text(lambda: f"zones = {[0] * 60_000}"), "more than 50000 values"),
    "with 20,000 errors under a long key": (
        _text(lambda: f"sizes.{'k' * 500_000}.bands = {[0] * 20_000}"),
        "over 256 characters",
    ),
}
"""As a recipe or as a configuration."""

RECIPES: dict[str, tuple[Writer, str]] = TOML | {
    "of 16,000 bands": (_text(lambda: _bands(16_000)), "may have 32 bands"),
    "of 5,000 zones": (_text(lambda: "".join(map(_zone, range(5000)))), "at most 256"),
    "of 256 zones on one spot": (_text(lambda: "".join(map(_zone, range(256)))), "on one spot"),
    "with a zone's name of 500 kB": (_text(lambda: _zone("z" * 500_000)), "256 characters"),
    "with a zone of 1e308 mm": (_text(lambda: _zone("z", [0, 0, 1e308, 1])), "at most"),
    "with a spacing of 1e308 mm": (_text(lambda: "min_spacing_mm = 1e308"), "at most"),
    "with 1e-320 mm a pixel": (_text(lambda: "mm_per_px.along = 1e-320"), "mm_per_px must be"),
}


def _card(**changes: Any) -> Writer:
    """Its hashes are made to fit, as by someone who edits a model by hand."""

    def write(folder: Path) -> None:
        card = json.loads((folder / CARD).read_text()) | {"sha256": file_hashes(folder)}
        (folder / CARD).write_text(json.dumps(card | changes))

    return write


def _swapped(first: str, second: str) -> Writer:
    def write(folder: Path) -> None:
        shutil.copy(BUNDLED / first, folder / second)
        shutil.copy(BUNDLED / second, folder / first)

    return write


def _cut(name: str) -> Writer:
    return lambda folder: os.truncate(folder / name, 5000)


def _rehashed(damage: Writer) -> Writer:
    return lambda folder: (damage(folder), _card()(folder))


FOLDERS: dict[str, tuple[Writer, str]] = {
    "no card": (lambda folder: (folder / CARD).unlink(), "card.json: No such file"),
    "no screen": (lambda folder: (folder / SCREEN).unlink(), "screen.onnx: No such file"),
    "a truncated card": (_cut(CARD), "not valid JSON"),
    "a truncated detector": (_cut(DETECTOR), "detector.onnx is damaged"),
    "swapped networks": (_swapped(SCREEN, OUTLINER), "screen.onnx is damaged"),
    "a card of a terabyte": (lambda folder: _sparse(folder / CARD), "larger than the limit"),
    "a detector of a terabyte": (lambda folder: _sparse(folder / DETECTOR), "larger than the"),
    "a pipe for a detector": (lambda folder: _pipe(folder / DETECTOR), "not a regular file"),
    "a card nested 100,000 deep": (lambda f: (f / CARD).write_text("[" * 100_000), "not valid"),
    "a card of a later format": (_card(format=2), "format"),
    "a card that lies about the tile": (_card(tile_px=4096), "tile_px and channels"),
    "a card that lies about the channels": (_card(channels=3), "tile_px and channels"),
    "a truncated tile with a fitting hash": (_rehashed(_cut(KNOWN_TILE)), "png is damaged"),
}
"""Model folders that `load_model` refuses."""

NETWORKS: dict[str, tuple[Writer, str]] = {
    "a truncated detector with a fitting hash": (_rehashed(_cut(DETECTOR)), "detector.onnx"),
    "swapped networks with fitting hashes": (_rehashed(_swapped(SCREEN, OUTLINER)), "onnx|test"),
    "an outliner for a detector": (_rehashed(_swapped(DETECTOR, OUTLINER)), "onnx|test"),
    "a screen for an outliner": (
        _rehashed(lambda folder: shutil.copy(BUNDLED / SCREEN, folder / OUTLINER)),
        "outliner|test",
    ),
    "a card that names a layer that is not there": (
        _card(int8_ranges={DETECTOR: {"nothing": [0, 1]}}),
        "detector.onnx",
    ),
    "a card that lies about the known answer": (
        _card(known_answer={"screen_score": 1, "score": 0.9, "box_xyxy": [0, 0, 9, 9]}),
        "start-up test",
    ),
}
"""Those that are refused once their networks are loaded."""
