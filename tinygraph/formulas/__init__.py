"""A graph's mathematics, derived from its ops' own rules.

One op:   rules runs a method on symbols to get its expression; trials checks a user's on numbers.
A graph:  steps writes the forward pass and derivation the backward one, which algebra tidies.
To read:  lines says what to show, notation and typeset write it, and explanation lays it out.
To run:   export lists the engine's calls; translation, python, copying and standalone make them source.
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
