"""Checks of backward rules against finite differences. Start reading at differences.py.

- Measuring a derivative, with an error bar: differences.
- Checking the rules at one point: case, calls, compare, confirm.
- Drawing examples with Hypothesis: strategies (from declarations, options, shapes and values), search.
- Explaining a failure: messages, causes (samples, steps, and the searches in paths and corrections).
"""

from . import strategies
from .function_check import check_gradient
from .graph_check import check_graph
from .messages import GradientError
from .op_check import Report, check_op

__all__ = ["GradientError", "Report", "check_gradient", "check_graph", "check_op", "strategies"]
