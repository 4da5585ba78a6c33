"""Charts, and labels drawn beside predictions: for a model's folder and for its report."""

import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from inspection.geometry import Box
from inspection.results import Defect, Result
from inspection.rows import Pixels
from training.data.scenes import Scene

EXCERPT_PX = 256
_LEAST_VIEW_PX = 96
_LABEL_RGB, _DEFECT_RGB = (0, 200, 80), (255, 110, 20)
_SHEET_COLUMNS, _SHEET_PAIRS = 3, 12
_CAPTION_PX, _GAP_PX = 20, 6


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]]
    """The x and y of each named line."""
    marked: Mapping[str, float] = field(default_factory=dict)
    """Named places on the x axis."""
    y_range: tuple[float, float] | None = None


def save_curves(losses: Mapping[str, Sequence[tuple[float, float]]], path: Path) -> None:
    """A PNG with a chart for each network, from its pairs of seconds and loss."""
    points = {name: np.reshape(pairs, (-1, 2)) for name, pairs in losses.items()}
    charts = [
        Chart(name, "Minutes", "Loss", {name: (pairs[:, 0] / 60, pairs[:, 1])})
        for name, pairs in points.items()
    ]
    _plot(charts, path, "png")


def svg(chart: Chart) -> bytes:
    file = io.BytesIO()
    _plot([chart], file, "svg")
    return file.getvalue()


def save_predictions(
    scenes_and_results: Iterable[tuple[Scene, Result]],
    path: Path,
    classes: Sequence[str] = (),
    least_score: float = 0,
) -> None:
    """A PNG of the first 12 scenes, each with its labels on the left and its result on the right.

    A large image shows only the surroundings of one defect. `classes` names the labels;
    the font has only ASCII, so any other name is shown as its number.
    """
    numbers = {name: f"class {n}" for n, name in enumerate(classes, start=1) if not name.isascii()}
    names = [numbers.get(name, name) for name in classes]
    cells = []
    for scene, result in islice(scenes_and_results, _SHEET_PAIRS):
        defects = [defect for defect in result.defects if defect.score >= least_score]
        labels = [(m.box_xyxy, names[m.kind] if names else "") for m in scene.marks]
        found = [(d.box_xyxy, f"{numbers.get(d.kind, d.kind)} {d.score:.2f}") for d in defects]
        frame = _frame(scene)
        focus = next((box for box, _ in labels + found), Box(0, 0, 1, 1))
        view = _View(scene, focus, min(max(frame.width, frame.height), 640, 2 * min(frame[2:])))
        pair = np.hstack((view.with_boxes(labels, _LABEL_RGB), view.with_boxes(found, _DEFECT_RGB)))
        pair[:, EXCERPT_PX - 1 : EXCERPT_PX] = 255
        margins = (_CAPTION_PX, _GAP_PX), (_GAP_PX, _GAP_PX), (0, 0)
        cell = np.pad(pair, margins, constant_values=255)
        _write(cell, f"labels: {scene.name[-28:]}", _GAP_PX, 15, (0, 0, 0))
        _write(cell, f"predicted: {result.verdict}", _GAP_PX + EXCERPT_PX, 15, (0, 0, 0))
        cells.append(cell)
    if cells:
        cells += [np.full_like(cells[0], 255)] * (-len(cells) % _SHEET_COLUMNS)
        rows = [cells[at : at + _SHEET_COLUMNS] for at in range(0, len(cells), _SHEET_COLUMNS)]
        Image.fromarray(np.vstack([np.hstack(row) for row in rows])).save(path, "PNG")


def excerpt(scene: Scene, focus: Box, defects: Iterable[Defect]) -> Pixels:
    """The surroundings of `focus` in RGB, EXCERPT_PX square, with labels and defects boxed."""
    view = _View(scene, focus, _LEAST_VIEW_PX)
    labelled = view.with_boxes(((mark.box_xyxy, "") for mark in scene.marks), _LABEL_RGB)
    return view.with_boxes(((defect.box_xyxy, "") for defect in defects), _DEFECT_RGB, labelled)


class _View:
    """A square of a scene around a box, scaled to EXCERPT_PX."""

    def __init__(self, scene: Scene, focus: Box, least_px: int) -> None:
        frame = _frame(scene)
        side = min(max(3 * max(focus.width, focus.height) // 2, least_px), max(frame[2:]))
        corner = (np.array(focus[:2]) + focus[2:] - side) // 2
        left, top = np.minimum(corner, np.array(frame[2:]) - side).clip(min=0).tolist()
        self._window = Box(left, top, left + side, top + side) & frame
        self._scale = EXCERPT_PX / side
        # Skipping pixels keeps the surroundings of a scratch across a whole frame small.
        step = -(-side // 4096)
        seen = np.ascontiguousarray(
            scene.pixels[top : top + side : step, left : left + side : step]
        )
        width, height = (
            max(round(n * self._scale), 1) for n in (self._window.width, self._window.height)
        )
        way = cv2.INTER_AREA if side > EXCERPT_PX else cv2.INTER_CUBIC
        self._pixels = np.full((EXCERPT_PX, EXCERPT_PX, 3), 235, np.uint8)
        self._pixels[:height, :width] = np.atleast_3d(
            cv2.resize(seen, (width, height), interpolation=way)
        )

    def with_boxes(
        self, boxes: Iterable[tuple[Box, str]], rgb: tuple[int, ...], onto: Pixels | None = None
    ) -> Pixels:
        """Each line runs just outside its box, so that it hides nothing of a tiny defect."""
        picture = (self._pixels if onto is None else onto).copy()
        for box, text in boxes:
            if (box & self._window).area:
                edges = box.moved(-self._window.left, -self._window.top)
                drawn = Box(*(round(edge * self._scale) for edge in edges)).grown(3)
                drawn &= Box(0, 0, EXCERPT_PX - 1, EXCERPT_PX - 1)
                cv2.rectangle(picture, drawn[:2], drawn[2:], rgb)
                _write(picture, text, drawn.left + 1, max(drawn.top - 3, 12), rgb)
        return picture


def _frame(scene: Scene) -> Box:
    return Box(0, 0, scene.pixels.shape[1], scene.pixels.shape[0])


def _write(picture: Pixels, text: str, x: int, y: int, rgb: tuple[int, ...]) -> None:
    text = text.encode("ascii", errors="replace").decode()
    cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.42, rgb, 1, cv2.LINE_AA)


def _plot(charts: Sequence[Chart], file: Path | BinaryIO, form: str) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    # Names stay plain text, which an SVG's viewer sets in a font that has their script.
    style = matplotlib.rc_context({"svg.fonttype": "none", "text.parse_math": False})
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure((5 * max(len(charts), 1), 4.2), layout="constrained")
        for index, chart in enumerate(charts, start=1):
            axes = figure.add_subplot(1, len(charts), index)
            axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
            axes.grid(alpha=0.3)
            lines = [
                axes.plot(*points, linestyle=("-", "--", ":")[number // 10 % 3])[0]
                for number, points in enumerate(chart.lines.values())
            ]
            axes.set_ylim(chart.y_range)
            for number, x in enumerate(chart.marked.values()):
                lines.append(axes.axvline(x, color="0.3", linestyle=(":", "--")[number % 2], lw=1))
            if len(lines) > 1:
                names = [name[:24] for name in (*chart.lines, *chart.marked)]
                axes.legend(
                    lines,
                    names,
                    loc="upper center",
                    bbox_to_anchor=(0.5, -0.18),
                    ncols=3,
                    fontsize=8,
                    frameon=False,
                )
        figure.savefig(file, format=form)
