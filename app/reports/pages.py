"""Filling the HTML templates. Whatever goes into one is escaped, and pictures travel inside the page."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

import tinygraph as tg
from tinygraph import viz
from tinygraph.models import BernoulliNB, ComplementNB, GaussianNB, LogisticRegression, MultinomialNB

from ..learning.coefficients import coefficient_table
from ..learning.evaluation import Evaluation
from ..learning.training import TrainingResult
from .text import column_roles, tabulate, written

MAX_CLASSES = 30  # in a picture with a part for each class
_WIDEST_DIAGRAM = 700  # points. On A4, its smallest text is then over 8 pt
_SIZES = {"n": "the number of rows", "d": "the number of columns of X", "k": "the number of classes"}


def render(template: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


pane = partial(render, "pane.html")  # one output of the web app


def report_page(result: TrainingResult) -> str:
    """`train --report`: one offline page about a training run."""
    model = result.pipeline[-1]
    is_text = set(result.data.encoder.kinds.values()) == {"text"}
    plots = [viz.plot_loss(model)] if hasattr(model, "loss_curve_") else []
    if len(model.classes_) <= MAX_CLASSES:
        if isinstance(model, LogisticRegression | MultinomialNB | BernoulliNB | ComplementNB):
            plots.append(viz.plot_telling_words(result.pipeline, top=max(20 // len(model.classes_), 2)))
            plots[-1].set_title("Most telling words" if is_text else "Most telling features")
        elif isinstance(model, GaussianNB) and model.var_.all(axis=0).any():
            plots.append(viz.plot_densities(result.pipeline, None, *result.fitted_on))
    has_table = isinstance(model, LogisticRegression) and not is_text  # words have their plot instead
    coefficients = coefficient_table(result.pipeline, *result.fitted_on) if has_table else None
    return render("report.html", **vars(result), plots=plots, coefficients=coefficients)


def _evaluation_plots(evaluation: Evaluation) -> list[Any]:
    """The plots that these held-out rows allow."""
    actual, known, sizes = evaluation.actual, evaluation.model_classes, evaluation.scores["rows"]
    shown = sizes.index[sizes.rank(method="first", ascending=False) <= MAX_CLASSES]
    plots = [viz.plot_confusion_matrix(actual.astype(str), evaluation.predicted.astype(str), classes=shown)]
    if len(shown) < len(sizes):
        plots[0].set_title(f"Confusion matrix of the {len(shown)} commonest classes")
    positive = evaluation.positive or (known[1] if len(known) == 2 else None)
    if sizes[[positive] if positive else known].between(1, len(actual) - 1).any():
        rows = (actual, evaluation.probabilities)
        which: dict[str, Any] = {"classes": known, "positive": positive}
        if positive:
            cut = 0.5 if evaluation.threshold is None else evaluation.threshold
            plots.append(viz.plot_predictions(*rows, **which, threshold=cut, rows=evaluation.rows))
        plots += [viz.plot_roc(*rows, **which), viz.plot_precision_recall(*rows, **which)]
    return plots


def _diagram_of(graph: tg.Graph) -> tuple[str, str]:
    """The diagram as SVG, or else why there is none: the rest of a page is worth having without it."""
    try:
        # Paper and phones are tall. Where that is still too wide, the derivation has the rules.
        svg = viz.draw(graph, direction="TB").svg()
        is_too_wide = float(svg.split('width="')[1].split("pt")[0]) > _WIDEST_DIAGRAM
        return viz.draw(graph, direction="TB", detail=False).svg() if is_too_wide else svg, ""
    except (RuntimeError, ValueError) as error:
        return "", str(error)


def _symbol_table(graph: tg.Graph, classes: Sequence[Any] = ()) -> list[tuple[str, str]]:
    """What each letter of a fitted model's graph stands for. `classes` are the model's, in its order."""
    second = f"“{classes[1]}”" if len(classes) == 2 else "the second class"
    first = f"“{classes[0]}”" if len(classes) == 2 else "the first"
    order = f", in the order {', '.join(map(str, classes))}" if 0 < len(classes) <= 10 else ""
    meanings = {
        "X": "the data as the model sees it: a row for each example, and a column for each encoded feature",
        "y": f"the labels: 1 for {second} and 0 for {first}",
        "Y": f"the labels: each row has 1 in the column of its class and 0 in the others{order}",
        "w": "the weights that are learnt, one for each column of X",
        "W": "the weights that are learnt, one for each input and output of a layer",
        "b": "the bias, or intercept, that is learnt and added to every row",
        "z": f"each row's score: the log-odds of {second}",
        "Z": "each row's scores, one for each output of a layer",
        "H": "a hidden layer's outputs",
        "p": f"each row's probability of {second}",
        "P": "each row's probability of each class, in the columns of Y",
        "s": "how much each row counts",
        "λ": "the strength of the penalty on large weights",
        "scale": "each column's spread, so that the penalty doesn't depend on its units",
        "L": "the loss, which training makes as small as it can",
    }
    rows = []
    for letter, meaning in meanings.items():
        if names := [name for name in graph.nodes if name.rstrip("0123456789") == letter]:
            rows.append((", ".join(names), meaning))
    return [
        *rows,
        *((size, meaning) for size, meaning in _SIZES.items() if any(size in x.shape for x in graph.order)),
        ("∂L/∂x", "the gradient: how fast L grows with each number in x"),
        ("⊙", "multiplies element by element, where two arrays side by side are a matrix product"),
        ("ᵀ, Σ", "the transpose, and the sum"),
    ]


_TEMPLATES = Environment(
    loader=PackageLoader("tinygraph.app"),
    autoescape=True,
    extensions=["jinja2.ext.do"],
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(derive=tg.explain, diagram_of=_diagram_of, symbols_of=_symbol_table)
_TEMPLATES.globals.update(plots_of=_evaluation_plots, roles_of=column_roles, tabulate=tabulate)
_TEMPLATES.filters.update(count="{:,}".format, percent=written)
