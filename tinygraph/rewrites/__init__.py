"""Functions from a graph to a graph. A trace and a diagram show the graph as it was written.

plans     Cutting at `inputs`, the training form, exact losses, and checks on labels and indices.
cache     Keeps what is made from a graph until one of its ops is edited.
"""

from .cache import Cache, cached_property
from .plans import ExactForm, cut_at, plan_for, rewritten, training_form

__all__ = ["Cache", "ExactForm", "cached_property", "cut_at", "plan_for", "rewritten", "training_form"]
