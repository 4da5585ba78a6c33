"""The appearance stage: is this a plate, can we see it, and does it show anything unknown?"""

from inspection.appearance.drafting import draft_recipe
from inspection.appearance.faults import FAULT_CODES
from inspection.appearance.learning import learn_limits
from inspection.appearance.limits import AppearanceLimits
from inspection.appearance.stage import Appearance, Findings
from inspection.appearance.streaks import StreakMemory

__all__ = [
    "FAULT_CODES",
    "Appearance",
    "AppearanceLimits",
    "Findings",
    "StreakMemory",
    "draft_recipe",
    "learn_limits",
]
