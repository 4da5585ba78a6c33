"""The few figures that a model's card keeps."""

from collections.abc import Sequence

from inspection.records import Record
from inspection.results import Verdict
from training.evaluation.coco import Precision, precision_of
from training.evaluation.outcomes import Outcome, scored


class Evaluation(Record):
    images: int
    defects: int
    map50: float | None
    """COCO mAP at IoU 0.5, in percent."""
    map50_95: float | None
    map50_area: float | None
    """As the area under the curve. COCO's 101 points take a whole percent for the first miss."""
    defects_found: int
    """True defects that a listed one touches, at the model's thresholds."""
    false_defects: int
    bad_images: int
    bad_images_caught: int
    """NG or REVIEW."""
    good_images: int
    good_images_passed: int
    error_images: int


def summarise(
    outcomes: Sequence[Outcome],
    classes: Sequence[str],
    least_score: float,
    precision: Precision | None = None,
) -> Evaluation:
    """`precision` saves working it out again."""
    best = [o.best_for(mark) for o in outcomes for mark in o.marks if scored(mark)]
    map50, map50_95, map50_area = (precision or precision_of(outcomes, classes)).means()
    return Evaluation(
        images=len(outcomes),
        defects=len(best),
        map50=map50,
        map50_95=map50_95,
        map50_area=map50_area,
        defects_found=sum(d is not None and d.score >= least_score for d in best),
        false_defects=sum(d.score >= least_score for o in outcomes for d in o.false_defects()),
        **count_verdicts(outcomes),
    )


def count_verdicts(outcomes: Sequence[Outcome]) -> dict[str, int]:
    """The fields of an `Evaluation` that are about whole images."""
    bad = [o.result.verdict for o in outcomes if any(map(scored, o.marks))]
    good = [o.result.verdict for o in outcomes if not o.marks]
    return {
        "bad_images": len(bad),
        "bad_images_caught": bad.count(Verdict.NG) + bad.count(Verdict.REVIEW),
        "good_images": len(good),
        "good_images_passed": good.count(Verdict.OK),
        "error_images": sum(o.result.verdict == Verdict.ERROR for o in outcomes),
    }
