"""Plots on matplotlib. Each takes an optional `ax`, returns the axes, and leaves pyplot's state alone."""

from .canvas import Plot as Plot
from .canvas import panels as panels
from .classifiers import plot_decision_boundary as plot_decision_boundary
from .classifiers import plot_densities as plot_densities
from .classifiers import plot_telling_words as plot_telling_words
from .evaluation import plot_confusion_matrix as plot_confusion_matrix
from .evaluation import plot_precision_recall as plot_precision_recall
from .evaluation import plot_predictions as plot_predictions
from .evaluation import plot_roc as plot_roc
from .learning import plot_loss as plot_loss
from .learning import plot_loss_surface as plot_loss_surface
from .learning import plot_op as plot_op
