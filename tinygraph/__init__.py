"""Computational graphs with hand-written backward rules."""

from pathlib import Path

# In a checkout, models/, viz/ and app/ stand beside this folder. Installed, they are inside it.
_folder = Path(__file__).resolve().parent
if not (_folder / "models").is_dir():
    __path__ = [str(_folder), str(_folder.parent)]

from . import ops
from .common.blocks import block
from .fast.allocator import keep_freed_memory
from .formulas import explain
from .graph import Graph
from .nodes import Constant, Input, Node, Parameter
from .ops import *  # noqa: F403 (so that a new op is listed in one place)
from .ops.notation import formula
from .runs.results import Trace
from .shapes import Indices, ShapeError, unbroadcast
from .symbolic.gradients import grad
from .training.descent import DivergenceWarning, train, train_step
from .training.history import History
from .training.optimizers import SGD, Adam, Optimizer

__all__ = [
    "SGD", "Adam", "Constant", "DivergenceWarning", "Graph", "History", "Indices", "Input", "Node",
    "Optimizer", "Parameter", "ShapeError", "Trace", "block", "explain", "formula", "grad", "train",
    "train_step", "unbroadcast",
]  # fmt: skip
__all__ += ops.__all__

keep_freed_memory()
