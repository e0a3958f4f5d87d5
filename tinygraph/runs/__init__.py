"""What goes into a run and what comes out of it.

naming, feeds   The nodes' names, and the checks on what is fed by them.
results         Gradients by name, traces and Jacobians.
table, faults   A trace as text, and where its first NaN arose.
weights         Saved Parameters, and checkpoints.
"""

from . import weights
from .feeds import Feeder, checked_seed, leaf_values
from .naming import find_nodes, name_nodes
from .results import ByName, Trace, jacobian

__all__ = [
    "ByName", "Feeder", "Trace", "checked_seed", "find_nodes", "jacobian", "leaf_values", "name_nodes",
    "weights",
]  # fmt: skip
