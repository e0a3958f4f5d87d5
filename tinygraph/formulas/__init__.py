"""A graph's mathematics, derived from its ops' own rules.

symbols and rules turn one method of one op into an expression. steps and derivation chain those over a graph,
with algebra to tidy them. lines says what to show, notation and typeset write it, and export makes it run.
"""

from .derivation import Derivation
from .explanation import Explanation, circled, explain, graph_or_trace
from .expressions import Expr, substitute
from .lines import Line, backward_lines, forward_line, gradient_line, kinds
from .notation import Text
from .steps import Step

__all__ = [
    "Derivation", "Explanation", "Expr", "Line", "Step", "Text", "backward_lines", "circled", "explain",
    "forward_line", "gradient_line", "graph_or_trace", "kinds", "substitute",
]  # fmt: skip
