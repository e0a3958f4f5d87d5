"""A derivation as a diagram.

picture writes the DOT text, with labels for its words and summaries for its numbers. layout runs Graphviz,
page adds the steps to click through, and diagram is what the user holds.
"""

from .diagram import Diagram, draw

__all__ = ["Diagram", "draw"]
