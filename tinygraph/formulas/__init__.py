"""A graph's mathematics, derived from its ops' own rules.

One op:   rules picks the formula for each method, and paper has the one for each primitive in it.
A graph:  steps writes the forward pass, and derivation the backward one, helped by algebra and composites.
To read:  lines says what to show, and repeats what to say only once; notation, board and typeset write it,
          with the gaps that spacing asks for; layouts arranges it.
"""

from .board import Board
from .derivation import Derivation
from .explanation import Explanation, explain, graph_or_trace
from .expressions import Expr, parts, substitute
from .layouts import STYLE, as_html, circled
from .lines import Line, backward_lines, forward_line, gradient_line, kinds, result_lines
from .notation import Text
from .spacing import width
from .steps import Path, Step

__all__ = [
    "STYLE", "Board", "Derivation", "Explanation", "Expr", "Line", "Path", "Step", "Text", "as_html",
    "backward_lines", "circled", "explain", "forward_line", "gradient_line", "graph_or_trace", "kinds",
    "parts", "result_lines", "substitute", "width",
]  # fmt: skip
