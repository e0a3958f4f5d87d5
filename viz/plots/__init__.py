"""Plots on matplotlib. Each takes an optional `ax`, returns the axes, and leaves pyplot's state alone."""

from .canvas import Plot, panels
from .classifiers import plot_decision_boundary, plot_densities, plot_telling_words
from .evaluation import plot_confusion_matrix, plot_precision_recall, plot_predictions, plot_roc
from .learning import plot_loss, plot_loss_surface, plot_op

__all__ = [
    "Plot",
    "panels",
    "plot_confusion_matrix",
    "plot_decision_boundary",
    "plot_densities",
    "plot_loss",
    "plot_loss_surface",
    "plot_op",
    "plot_precision_recall",
    "plot_predictions",
    "plot_roc",
    "plot_telling_words",
]
