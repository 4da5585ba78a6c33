"""Learns what is normal for a material from its training images."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from inspection.appearance.blanks import blank_rows
from inspection.appearance.cells import CELL_PX, Mask, grown, percentiles
from inspection.appearance.chips import missing_pieces
from inspection.appearance.deviations import Scales, deviations, residuals
from inspection.appearance.health import Health, measure_health
from inspection.appearance.limits import AppearanceLimits, HealthLimits, Span
from inspection.appearance.outline import Outline, outline_in_image, white_margins, without_edges
from inspection.appearance.survey import SMALLEST_PX, Survey, survey_image
from inspection.records import InputError
from inspection.rows import ArrayRows, Pixels

_COMMON_SHARE = 0.02
"""What fewer of the images show is taken for an accident, not for the material's nature."""
_MARGIN = 1.3
"""On the logarithm of the largest deviation seen."""
_LEAST_LEVEL = (1.05, 1.03, 1.07)
_LEAST_TEXTURE = (3.2, 1.6, 1.6)
"""However even the training images were, real light and real dots are allowed these factors."""
_LEAST_CONTRAST = 0.002
"""No material makes a flat image normal."""


class _Sample(NamedTuple):
    survey: Survey
    outline: Outline
    normal: Mask


def learn_limits(images: Iterable[tuple[Pixels, Mask]]) -> AppearanceLimits:
    """Limits that leave a margin around all that the images show. Each has a mask of its defects.

    Masked places do not widen the limits for anomalies. Light and focus are those of the whole
    image, as they are when it is judged.

    Raises InputError if no image is large enough to measure.
    """
    samples = [_sample(*image) for image in images if min(image[1].shape) >= SMALLEST_PX]
    common = _COMMON_SHARE * len(samples)
    white = sum(_has_white_margins(sample.survey) for sample in samples) > common
    ragged = sum(map(_is_ragged, samples))
    blank = sum(bool(blank_rows(sample.survey, sample.outline)) for sample in samples)

    healths, levels, textures = [], [], []
    for survey, outline, normal in samples:
        plate = outline.inside & ~white_margins(survey) if white else outline.inside
        if health := measure_health(survey, plate):
            healths.append(health)
            level, texture = deviations(residuals(survey, plate), plate & normal)
            levels.append(_extremes(level))
            textures.append(_extremes(texture))
    if not healths:
        raise InputError(f"no image shows at least {SMALLEST_PX} x {SMALLEST_PX} px of the surface")
    return AppearanceLimits(
        health=_health_limits(healths),
        level=_spans(levels, _LEAST_LEVEL),
        texture=_spans(textures, _LEAST_TEXTURE),
        white_margins=white,
        straight_edges=ragged <= common,
        blank_rows=blank > common,
    )


def _sample(pixels: Pixels, labelled: Mask) -> _Sample:
    survey = survey_image(ArrayRows(pixels))
    outline = outline_in_image(survey, survey) or without_edges(survey.cells)
    marked = np.logical_or.reduceat(labelled, np.arange(0, labelled.shape[0], CELL_PX), axis=0)
    marked = np.logical_or.reduceat(marked, np.arange(0, labelled.shape[1], CELL_PX), axis=1)
    return _Sample(survey, outline, outline.inside & ~grown(np.ascontiguousarray(marked), 1))


def _is_ragged(sample: _Sample) -> bool:
    survey, outline, _ = sample
    missing = outline.inside.any() and missing_pieces(survey, outline, outline.inside, ())[0].any()
    return bool(missing or outline.chipped.any())


def _has_white_margins(survey: Survey) -> bool:
    """Not so on a material that is itself white in large part, such as a binarised board."""
    margins = white_margins(survey)
    rest = survey.level[~margins]
    return bool(margins.any() and rest.size and percentiles(rest, 95)[0] < 200)


def _extremes(scales: Scales) -> list[Span]:
    return [(1 + float(values.min()), 1 + float(values.max())) for values in scales]


def _spans(extremes: Sequence[list[Span]], least: Sequence[float]) -> tuple[Span, Span, Span]:
    seen = np.maximum(extremes, 0) ** _MARGIN
    lows = np.minimum(seen[..., 0].min(axis=0), 1 / np.array(least))
    highs = np.maximum(seen[..., 1].max(axis=0), least)
    small, medium, wide = zip(map(_short, lows), map(_short, highs), strict=True)
    return small, medium, wide


def _health_limits(healths: Sequence[Health]) -> HealthLimits:
    zones = [zone for health in healths for zone in health.zones]
    return HealthLimits(
        min_level=_short(0.8 * min(health.dim_level for health in healths)),
        max_level=_short(1.15 * max(health.bright_level for health in healths)),
        max_clipped=_short(0.02 + 2 * max(zone.clipped for zone in zones)),
        max_noise=_short(2 + 1.5 * max(zone.noise for zone in zones)),
        min_contrast=_short(max(0.5 * min(zone.contrast for zone in zones), _LEAST_CONTRAST)),
        min_structure=_short(0.15 * min(zone.structure for zone in zones)),
        min_sharpness=_short(0.85 * min(zone.sharpness + zone.sharpness_slack for zone in zones)),
        min_balance=_short(0.4 * min(zone.balance for zone in zones)),
    )


def _short(value: float) -> float:
    return float(f"{value:.3g}")
