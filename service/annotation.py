"""One picture of an inspection: the plate with its findings marked, and each defect close up."""

import itertools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from engines.pipeline import Inspection
from inspection.geometry import Box
from service.pictures import to_picture

_MAP_PX = 1200
_CROP_PX = 192
_CROP_COLUMNS = 4
_MOST_CROPS = 24
_CAPTION_PX = 22
_HEADING_PX = 40
_DEFECT, _ANOMALY = "#ff5449", "#ffc14d"


def save_annotated(inspection: Inspection, folder: Path, stem: str) -> Path | None:
    """Write the picture under a name that is not yet taken. None if no row was inspected."""
    result = inspection.result
    region = result.coverage.region_xyxy
    if inspection.thumbnail is None or region is None:
        return None
    marks = [(d.box_xyxy, str(index), _DEFECT) for index, d in enumerate(result.defects)]
    marks += [(anomaly.box_xyxy, anomaly.kind, _ANOMALY) for anomaly in result.anomalies]
    plate = _marked(inspection.thumbnail, region, _MAP_PX, marks)
    crops = [(index, crop) for index, crop in enumerate(inspection.crops) if crop][:_MOST_CROPS]

    cell_width, cell_height = _CROP_PX + 8, _CROP_PX + _CAPTION_PX + 8
    width = plate.width + min(len(crops), _CROP_COLUMNS) * cell_width
    height = max(plate.height, -(-len(crops) // _CROP_COLUMNS) * cell_height)
    sheet = Image.new("RGB", (max(width, 800), height + _HEADING_PX), "#14181d")
    sheet.paste(plate, (0, _HEADING_PX))
    draw = ImageDraw.Draw(sheet)
    simulated = "  (the model has seen only simulated plates)" * result.provenance.simulated_model
    heading = f"{result.verdict}: {len(result.defects)} defects{simulated}"
    draw.text((8, 8), heading, font=ImageFont.load_default(22))
    for place, (index, crop) in enumerate(crops):
        row, column = divmod(place, _CROP_COLUMNS)
        x, y = plate.width + 8 + column * cell_width, _HEADING_PX + row * cell_height
        defect = result.defects[index]
        caption = f"{index} {defect.kind} {defect.length_mm:.2f} x {defect.width_mm:.3f} mm"
        draw.text((x, y), caption, font=ImageFont.load_default(14))
        close_up = _marked(crop.pixels, crop.box, _CROP_PX, [(defect.box_xyxy, "", _DEFECT)])
        sheet.paste(close_up, (x, y + _CAPTION_PX))

    names = (f"{stem}.annotated{f'-{n}' * (n > 1)}.png" for n in itertools.count(1))
    path = next(folder / name for name in names if not (folder / name).exists())
    sheet.save(path, compress_level=1)
    return path


def _marked(
    pixels: NDArray[np.uint8], shown: Box, side_px: int, marks: list[tuple[Box, str, str]]
) -> Image.Image:
    """`pixels`, which show `shown`, scaled to fit a square, with (box, label, colour) drawn."""
    zoom = side_px / max(shown.width, shown.height)
    size = max(round(shown.width * zoom), 1), max(round(shown.height * zoom), 1)
    picture = to_picture(pixels).convert("RGB").resize(size)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(16)
    for box, label, colour in marks:
        scaled = Box(*(round(edge * zoom) for edge in box.moved(-shown.left, -shown.top))).grown(6)
        draw.rectangle(scaled, outline=colour, width=2)
        draw.text((scaled.right + 3, max(scaled.top, 0)), label, colour, font)
    return picture
