"""Seeded experiments where the truth is known. Each returns an :class:`Experiment`."""

from ucurve.lab.bayes import bayes
from ucurve.lab.bias_variance import bias_variance
from ucurve.lab.collinearity import collinearity
from ucurve.lab.curse import curse
from ucurve.lab.experiment import Experiment
from ucurve.lab.neighbours import consistency, linear_vs_knn
from ucurve.lab.resampling import resampling

__all__ = [
    "Experiment",
    "bayes",
    "bias_variance",
    "collinearity",
    "consistency",
    "curse",
    "linear_vs_knn",
    "resampling",
]
