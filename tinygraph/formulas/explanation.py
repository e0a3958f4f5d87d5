"""`explain`: a graph's mathematics as text, LaTeX, HTML and NumPy source."""

from functools import cached_property
from typing import Any

from ..common.estimators import final_estimator
from ..graph import Graph
from ..runs import Trace
from .derivation import Derivation
from .layouts import STYLE, as_html, as_latex, as_text
from .lines import Line, sections


def explain(source: Any, *, fold: bool = True) -> "Explanation":
    """The chain rule for a graph, a trace's graph or a fitted model's, written out.

    Nodes without a name are folded into their users' formulas; with `fold=False` each op has its own line.
    """
    return Explanation(Derivation(graph_or_trace(source), fold=fold))


def graph_or_trace(source: Any) -> Graph | Trace:
    """`source` itself, or the graph of a fitted model, which may be inside a pipeline or a search."""
    source = final_estimator(source)
    found = getattr(source, "graph_", source)
    if isinstance(found, Graph | Trace):
        return found
    if hasattr(source, "fit"):
        raise ValueError(
            f"this {type(source).__name__} has no graph: LogisticRegression and MLPClassifier have one "
            "once they are fitted, and naive Bayes models never do"
        )
    hint = "; make one with Graph(node)" if hasattr(source, "inputs") else ""
    raise TypeError(f"expected a Graph, a Trace or a fitted model, not {type(source).__name__}{hint}")


class Explanation:
    """Print it, or leave it last in a notebook's cell."""

    def __init__(self, derivation: Derivation) -> None:
        self.derivation = derivation

    @cached_property
    def sections(self) -> dict[str, list[Line]]:
        return sections(self.derivation)

    def __str__(self) -> str:
        return as_text(self.sections, self.derivation.names)

    __repr__ = __str__

    def latex(self) -> str:
        """A series of align* environments, which need amsmath. They fit the width of an A4 page."""
        return as_latex(self.sections, self.derivation.names)

    def html(self) -> str:
        """A fragment of a page, in MathML: it needs no script and no network, and wraps to fit."""
        return f"<div>{STYLE}{as_html(self.sections, self.derivation.names)}</div>"

    _repr_html_, _repr_latex_ = html, latex

    def numpy(self) -> str:
        """The source of `value_and_grad(**arrays)`, which takes every Input and Parameter by name."""
        from ..symbolic.export import numpy_source  # few need it, and `import tinygraph` stays quick

        return numpy_source(self.derivation.graph, {step.node: step.name for step in self.derivation.steps})
