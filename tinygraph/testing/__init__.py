"""Checks of backward rules against finite differences.

The three checks make cases (case.py); for an op, search.py draws them from shapes.py and values.py.
judge.py holds each rule to conduct.py and against the slopes that slopes.py measures.
messages.py and causes.py put a fault into words.
"""

from .function_check import check_gradient
from .graph_check import check_graph
from .messages import GradientError
from .op_check import Report, check_op

__all__ = ["GradientError", "Report", "check_gradient", "check_graph", "check_op"]
