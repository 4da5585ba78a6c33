"""Reviewed crops as a ZIP of a COCO data set, which `aoi train` reads once it is unpacked."""

import io
import json
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import func, select

from inspection.geometry import Box, BoxIndex
from service.panels import Panel
from service.store.database import Database
from service.store.reviews import Label, review_of
from service.store.tables import marks

DUST = "dust"
"""A class of its own. As background, it would teach a model to overlook points that look alike."""

_Objects = list[tuple[str, Box]]


class _Pipe(io.RawIOBase):
    """It cannot seek, so zipfile never goes back to what has been taken from it."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(self._pieces[-1])

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


class _Coco:
    def __init__(self) -> None:
        self._images: list[dict[str, object]] = []
        self._annotations: list[dict[str, object]] = []
        self._classes: dict[str, int] = {}
        self._lots: dict[str | None, int] = {}
        self.left_out: Counter[str] = Counter()

    def add(self, panel: Panel, defect: int, crop: Box, objects: _Objects) -> str:
        """Gives the image's path. A lot's folder is numbered, as its name may be any text."""
        lot = f"lot-{self._lots.setdefault(panel.lot, len(self._lots) + 1)}/" if panel.lot else ""
        path, image_id = f"images/{lot}{panel.id}-{defect}.png", len(self._images) + 1
        image = {"id": image_id, "file_name": path, "width": crop.width, "height": crop.height}
        source = {"part_id": panel.part_id, "lot": panel.lot}
        self._images.append(image | source | {"simulated": panel.provenance.simulated_camera})
        for kind, box in objects:
            self._annotations.append(
                {
                    "id": len(self._annotations) + 1,
                    "image_id": image_id,
                    "category_id": self._classes.setdefault(kind, len(self._classes) + 1),
                    "bbox": [box.left - crop.left, box.top - crop.top, box.width, box.height],
                    "area": box.area,
                    "iscrowd": 0,
                }
            )
        return path

    def text(self) -> str:
        about = "Boxes and kinds are the model's; reviewers marked them real, false or dust."
        return json.dumps(
            {
                "info": {"description": about, "left_out": self.left_out},
                "categories": [{"id": n, "name": name} for name, n in self._classes.items()],
                "images": self._images,
                "annotations": self._annotations,
            }
        )


def export_data_set(database: Database, crop_file: Callable[[int, int], Path]) -> Iterator[bytes]:
    """In small pieces. No transaction lasts from one piece to the next."""
    pipe, coco = _Pipe(), _Coco()
    with zipfile.ZipFile(pipe, "w") as archive:
        for panel in _marked_panels(database):
            labels, near = review_of(database, panel.id).labels, _findings(panel)
            crops = dict(enumerate(panel.crops_xyxy))
            for defect in sorted(labels):
                try:
                    content = crop_file(panel.id, defect).read_bytes()
                except FileNotFoundError:
                    content = b""
                if not (content and (crop := crops.get(defect))):
                    coco.left_out["no_picture"] += 1
                elif (objects := _objects(panel, defect, crop, labels, near)) is None:
                    coco.left_out["uncertain_neighbour"] += 1
                else:
                    archive.writestr(coco.add(panel, defect, crop, objects), content)
                    yield pipe.take()
        archive.writestr("annotations.json", coco.text(), zipfile.ZIP_DEFLATED)
    yield pipe.take()


def _marked_panels(database: Database) -> Iterator[Panel]:
    panel_id = 0
    while True:
        with database.reading() as connection:
            later = select(func.min(marks.c.panel_id)).where(marks.c.panel_id > panel_id)
            panel_id = connection.scalar(later) or 0
        if not (panel := database.get(panel_id)):
            return
        yield panel


def _findings(panel: Panel) -> BoxIndex[int]:
    """Defects by their index, and anomalies, which nobody can mark, as -1."""
    near: BoxIndex[int] = BoxIndex(1024)
    for index, defect in enumerate(panel.defects):
        near.add(defect.box_xyxy, index)
    for anomaly in panel.anomalies:
        near.add(anomaly.box_xyxy, -1)
    return near


def _objects(
    panel: Panel, own: int, crop: Box, labels: Mapping[int, Label], near: BoxIndex[int]
) -> _Objects | None:
    """All that a crop shows; or None if something in it would be taught wrongly as background."""
    objects = []
    for index in near.touching(crop):
        if index not in labels:
            return None
        if labels[index] != "false":
            defect = panel.defects[index]
            # Of a slanted scratch's box, nobody knows which part holds the scratch.
            if index != own and not crop.holds(defect.box_xyxy):
                return None
            kind = DUST if labels[index] == "dust" else defect.kind
            objects.append((kind, defect.box_xyxy & crop))
    return objects
