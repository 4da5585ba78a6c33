"""What is normal for one material."""

from pydantic import NonNegativeFloat

from inspection.records import Record

Span = tuple[float, float]
"""The lowest and the highest normal value. A lowest of 0 means that there is no such limit."""


class HealthLimits(Record):
    """Limits of the measures in `inspection.appearance.health.Health`."""

    min_level: NonNegativeFloat
    max_level: NonNegativeFloat
    max_clipped: NonNegativeFloat
    max_noise: NonNegativeFloat
    min_contrast: NonNegativeFloat
    min_structure: NonNegativeFloat
    min_sharpness: NonNegativeFloat
    min_balance: NonNegativeFloat


class AppearanceLimits(Record):
    """Learned by `learn_limits`, and kept in the model card."""

    health: HealthLimits
    level: tuple[Span, Span, Span]
    """Brightness as a multiple of that around it, over small, medium and wide areas."""
    texture: tuple[Span, Span, Span]
    """The same for the squared contrast of the surface's pattern."""
    white_margins: bool
    """Whether saturated columns at the sides are normal. If so, every measure leaves them out."""
    straight_edges: bool
    """Whether the material's edges are straight, so that a bite out of one is an anomaly."""
    blank_rows: bool
    """Whether black, white or repeated rows are normal."""
