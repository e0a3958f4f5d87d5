"""A graph's mathematics, derived from its ops' own rules.

Formulas: expressions are small trees, which algebra tidies.
One op:   rules runs a method on symbols to get its expression; trials checks a user's on numbers.
A graph:  steps writes the forward pass and derivation the backward one.
To read:  lines says what to show, notation and typeset write it, and explanation lays it out.
To run:   export/ writes the engine's calls as NumPy source.
"""

from .derivation import Derivation
from .explanation import Explanation, circled, explain, final_estimator, graph_or_trace
from .expressions import Expr, parts, substitute
from .lines import Line, backward_lines, forward_line, gradient_line, kinds, result_lines
from .notation import Text
from .steps import Step

__all__ = [
    "Derivation", "Explanation", "Expr", "Line", "Step", "Text", "backward_lines", "circled", "explain",
    "final_estimator", "forward_line", "gradient_line", "graph_or_trace", "kinds", "parts", "result_lines",
    "substitute",
]  # fmt: skip
