"""How well a model does on labelled images, through the production pipeline."""

from training.evaluation.outcomes import LEAST_SCORE, Outcome, run, scored
from training.evaluation.summary import Evaluation, summarise

__all__ = ["LEAST_SCORE", "Evaluation", "Outcome", "run", "scored", "summarise"]
