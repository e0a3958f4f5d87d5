"""Checks of backward rules against finite differences. Start reading at differences.py.

- Measuring a derivative, with an error bar: differences.
- Checking the rules at one point: case, compare and, along one direction, slopes.
- Drawing examples with Hypothesis: strategies (from declarations, shapes and example), search.
- Explaining a failure: messages, causes (on samples, and by editing steps).
"""

from . import strategies
from .given_values import check_gradient, check_graph
from .messages import GradientError
from .op_check import Report, check_op

__all__ = ["GradientError", "Report", "check_gradient", "check_graph", "check_op", "strategies"]
