"""Every figure of a trial. The fields are the keys of `aoi evaluate --json`."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from inspection.records import Record
from inspection.results import Provenance, Verdict
from training.evaluation.classes import ClassFigures, Pairing
from training.evaluation.coco import Precision
from training.evaluation.outcomes import scored
from training.evaluation.rates import Rate, percent, rate
from training.evaluation.summary import Evaluation, count_verdicts, summarise
from training.evaluation.trial import Panel, Trial

_SIZES_PX = (0, 8, 16, 32, 64, 128, 256, 512)


class SizeBand(Record):
    """Labels whose box's longer side is at least `from_px`, and less than `below_px`."""

    from_px: int
    below_px: int | None
    found: Rate


class Misjudged(Record):
    panel: str
    verdict: Verdict
    reason: str | None


class ScreenFigures(Record):
    tiles: int
    tiles_to_detector: int
    tiles_saved: float | None
    """In percent."""
    defects_lost: int
    """Labelled defects that only the dense pass finds."""
    panels_with_losses: tuple[str, ...]
    verdicts_changed: int


class PixelFigures(Record):
    """In percent, over the pixels of all images together."""

    iou: float | None
    f1: float | None
    precision: float | None
    recall: float | None


class Assessment(Evaluation):
    """Panel figures are of the pass that a station runs. Defect figures are of the dense pass."""

    provenance: Provenance
    class_blind: bool
    unknown_classes: tuple[str, ...]
    overall: ClassFigures
    classes: tuple[ClassFigures, ...]
    confusion: tuple[tuple[int, ...], ...]
    """Rows are labels and columns are listed defects, as in `classes`, and then none."""
    sizes: tuple[SizeBand, ...]
    verdicts: dict[str, dict[Verdict, int]]
    """For `bad` and for `good` panels."""
    escapes: Rate
    """Bad panels that are OK."""
    false_rejects: Rate
    """Good panels that are anything but OK."""
    escaped: tuple[Misjudged, ...]
    falsely_rejected: tuple[Misjudged, ...]
    screen: ScreenFigures | None
    """None if the model runs dense."""
    pixels: PixelFigures | None
    """None unless the labels are masks."""


class Flip(Record):
    """A panel that two models judge differently."""

    panel: str
    bad: bool | None
    """By its labels. None if it has only marks that are not scored."""
    verdict: Verdict
    against: Verdict
    better: bool | None
    """Whether the model is right where the other is wrong. None if both or neither pass it."""


def assess(trial: Trial, precision: Precision) -> Assessment:
    panels, classes = trial.panels, trial.naming.classes
    outcomes, review = [panel.dense for panel in panels], trial.model.card.thresholds.review
    pairing = Pairing(outcomes, classes, review)
    bad, good = [p for p in panels if p.bad], [p for p in panels if p.good]
    escaped = [_misjudged(panel) for panel in bad if panel.verdict == Verdict.OK]
    rejected = [_misjudged(panel) for panel in good if panel.verdict != Verdict.OK]
    by_verdict = count_verdicts([panel.shipped for panel in panels])
    return Assessment(
        **dict(summarise(outcomes, classes, review, precision)) | by_verdict,
        provenance=outcomes[0].result.provenance,
        class_blind=trial.naming.blind,
        unknown_classes=trial.naming.unknown,
        overall=pairing.overall(precision),
        classes=tuple(pairing.of_class(kind, precision) for kind in range(len(classes))),
        confusion=pairing.confusion.tolist(),
        sizes=tuple(_sizes(panels, review)),
        verdicts={"bad": _verdicts(bad), "good": _verdicts(good)},
        escapes=rate(len(escaped), len(bad)),
        false_rejects=rate(len(rejected), len(good)),
        escaped=tuple(escaped),
        falsely_rejected=tuple(rejected),
        screen=_screen(panels, review),
        pixels=_pixels(panels),
    )


def flips(trial: Trial, against: Trial) -> list[Flip]:
    """Of two trials on the same images. The changes for the worse come first."""
    found = []
    for panel, other in zip(trial.panels, against.panels, strict=True):
        if panel.verdict != other.verdict:
            bad = panel.bad if panel.bad or panel.good else None
            decides = bad is not None and Verdict.OK in (panel.verdict, other.verdict)
            better = (panel.verdict != Verdict.OK) == bad if decides else None
            verdicts = {"verdict": panel.verdict, "against": other.verdict}
            found.append(Flip(panel=panel.name, bad=bad, better=better, **verdicts))
    return sorted(found, key=lambda flip: (False, True, None).index(flip.better))


def _misjudged(panel: Panel) -> Misjudged:
    reason = next(iter(panel.shipped.result.reasons), None)
    return Misjudged(panel=panel.name, verdict=panel.verdict, reason=reason)


def _verdicts(panels: Sequence[Panel]) -> dict[Verdict, int]:
    counts = Counter(panel.verdict for panel in panels)
    return {verdict: counts[verdict] for verdict in Verdict}


def _sizes(panels: Sequence[Panel], review: float) -> Iterator[SizeBand]:
    bands: defaultdict[int, list[bool]] = defaultdict(list)
    for panel in panels:
        for mark in filter(scored, panel.dense.marks):
            band = bisect(_SIZES_PX, max(mark.box_xyxy.width, mark.box_xyxy.height))
            bands[band].append(panel.dense.finds(mark, review))
    for band, found in sorted(bands.items()):
        limits = {"from_px": _SIZES_PX[band - 1], "below_px": (*_SIZES_PX, None)[band]}
        yield SizeBand.model_validate(limits | {"found": rate(sum(found), len(found))})


def _screen(panels: Sequence[Panel], review: float) -> ScreenFigures | None:
    if panels[0].shipped.result.provenance.dense:
        return None
    lost = [
        panel.name
        for panel in panels
        for mark in filter(scored, panel.dense.marks)
        if panel.dense.finds(mark, review) and not panel.shipped.finds(mark, review)
    ]
    coverages = [panel.shipped.result.coverage for panel in panels]
    tiles, passed = sum(c.tiles for c in coverages), sum(c.tiles_to_detector for c in coverages)
    return ScreenFigures(
        tiles=tiles,
        tiles_to_detector=passed,
        tiles_saved=percent(tiles - passed, tiles),
        defects_lost=len(lost),
        panels_with_losses=tuple(dict.fromkeys(lost)),
        verdicts_changed=sum(panel.verdict != panel.dense.result.verdict for panel in panels),
    )


def _pixels(panels: Sequence[Panel]) -> PixelFigures | None:
    overlaps = [panel.pixels for panel in panels if panel.pixels]
    if len(overlaps) < len(panels) or all(panel.good for panel in panels):
        return None
    labelled, outlined, both = map(sum, zip(*overlaps, strict=True))
    return PixelFigures(
        iou=percent(both, labelled + outlined - both),
        f1=percent(2 * both, labelled + outlined),
        precision=percent(both, outlined),
        recall=percent(both, labelled),
    )
