"""Functions from a graph to a graph. A trace and a diagram show the graph as it was written.

plans     What a run computes: losses paired with their activations, and checks on labels and indices.
variants  The training form, and cutting at `inputs`.
cache     Keeps what is made from a graph until one of its ops is edited.
"""

from .cache import Cache, cached_property
from .plans import ExactForm, plan_for, rewritten, running_op
from .variants import cut_at, training_form

__all__ = [
    "Cache", "ExactForm", "cached_property", "cut_at", "plan_for", "rewritten", "running_op", "training_form",
]  # fmt: skip
