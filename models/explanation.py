"""How one prediction came about: a table whose terms add up to the model's own scores."""

import html
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from tinygraph.common.estimators import unwrap
from tinygraph.common.text import visible

from .inputs import Array, Matrix, as_cells, as_dense

MAX_TERMS = 20  # features shown one by one; the rest share a line

Describe = Callable[[int, int], str]  # (feature, score) -> how that contribution came about, such as "3/24"


class Term(NamedTuple):
    """One line of the sum. `scores` and `working` have an entry for each score, such as −2.08 and "3/24"."""

    name: str
    value: str
    scores: list[float]
    working: list[str]


class Working(NamedTuple):
    """What a model says about one row: score = base + the sum of the features' contributions."""

    formula: str
    base: Term  # the prior or the intercept
    names: Array  # (features,)
    values: Sequence[Any] | Array  # (features,)
    contributions: Array  # (features, scores)
    describe: Describe
    total: str = "z"  # what the sum is called
    steps: Sequence[tuple[str, list[str]]] = ()  # lines that lead from the sum to the probabilities
    outcome: str = "p"  # what the probabilities are called
    noun: str = "feature"  # what the features are called


@dataclass(frozen=True, repr=False)
class Explanation:
    """Print it, show it in a notebook, or read its attributes, which are all plain data."""

    formula: str
    score_names: list[str]  # one per class; a binary logistic model has the single score z
    terms: list[Term]  # the base first; they add up to `scores`
    scores: list[float]
    steps: list[tuple[str, list[str]]]  # the lines under the terms: their sum, ..., the probabilities
    classes: list[Any]
    probabilities: list[float]
    prediction: Any

    @property
    def header(self) -> list[str]:
        return ["term", "value", *self.score_names]

    @property
    def rows(self) -> list[list[str]]:
        """The table's cells as text: the terms, then the steps."""
        terms = [[term.name, term.value, *map(_cell, term.working, term.scores)] for term in self.terms]
        return terms + [[name, "", *cells] for name, cells in self.steps]

    @property
    def verdict(self) -> str:
        return f"Prediction: {self.prediction}, with probability {number(max(self.probabilities))}"

    def __repr__(self) -> str:
        from rich import box
        from rich.console import Console
        from rich.table import Column, Table

        name, *others = map(visible, self.header)
        table = Table(name, *(Column(title, justify="right") for title in others), box=box.HORIZONTALS)
        for line, cells in enumerate(self.rows, start=1):
            table.add_row(*map(visible, cells), end_section=line == len(self.terms))
        page = io.StringIO()
        plain: dict[str, Any] = {"markup": False, "emoji": False, "color_system": None}
        Console(file=page, width=100_000, force_jupyter=False, **plain).print(table)
        lines = [visible(self.formula), *page.getvalue().splitlines(), visible(self.verdict)]
        return "\n".join(line.rstrip() for line in lines)

    def _repr_html_(self) -> str:
        table = pd.DataFrame(self.rows, columns=self.header).to_html(index=False, border=0)
        return f"<p>{html.escape(self.formula)}</p>{table}<p><b>{html.escape(self.verdict)}</b></p>"


def explain(model: Any, row: Any, *, max_terms: int | None = MAX_TERMS) -> Explanation:
    """Show how a model, or a Pipeline that ends in one, scores a row. For text, the row is a string."""
    check_is_fitted(model)
    transformers, model = unwrap(model)
    names = None
    if transformers:
        row = as_one_row(transformers[0], row)
    for step in transformers:
        row, names = step.transform(row), _names_out(step, names)
    explanation: Explanation = model.explain(row, names, max_terms=max_terms)
    return explanation


def _names_out(step: Any, names: Any) -> Any:
    try:
        return step.get_feature_names_out(names)
    except AttributeError:  # a step, such as a plain function, that doesn't name its columns
        return None


def as_one_row(model: Any, row: Any) -> Any:
    """Return `row` as a table of one row, with the column names that `model` was fitted on."""
    names = getattr(model, "feature_names_in_", None)
    if sparse.issparse(row):
        return row.reshape(1, -1) if row.ndim == 1 else row
    if isinstance(row, pd.DataFrame):
        return row
    if isinstance(row, str):
        row = [row]
    if isinstance(row, Mapping | pd.Series) and names is not None:
        table = pd.DataFrame([dict(row)])
        return table[names] if set(table.columns) == set(names) else table
    cells = as_cells(row)
    if not hasattr(model, "n_features_in_") and all(isinstance(cell, str) for cell in cells.flat):
        return cells.ravel().tolist()  # documents
    cells = np.atleast_2d(cells)
    named = names is not None and cells.shape[1] == len(names)
    return pd.DataFrame(cells, columns=names).infer_objects() if named else cells


def summarise(working: Working, classes: Array, probabilities: Array, max_terms: int | None) -> Explanation:
    """Lay out a model's working, folding all but the `max_terms` most influential features into one line."""
    scores = (working.base.scores + working.contributions.sum(axis=0)).tolist()
    labels, shares = classes.tolist(), probabilities.tolist()
    score_names = [str(label) for label in labels]
    outcome = (working.outcome, [number(share) for share in shares])
    if len(scores) < len(labels):  # one score stands for two classes
        score_names, outcome = ["wⱼxⱼ"], (f"p = P({labels[1]})", [number(shares[1])])
    steps = [(working.total, [number(score) for score in scores]), *working.steps, outcome]
    terms = [working.base, *_feature_terms(working, max_terms)]
    prediction = labels[probabilities.argmax()]
    return Explanation(working.formula, score_names, terms, scores, steps, labels, shares, prediction)


def _feature_terms(working: Working, max_terms: int | None) -> list[Term]:
    contributions = working.contributions
    n_scores = contributions.shape[1]
    shown, folded = np.arange(len(contributions)), np.arange(0)
    if max_terms is not None and len(shown) > max_terms:
        # A feature matters by how far it sets the classes apart, not by what it adds to all of them alike.
        with np.errstate(invalid="ignore"):
            influence = np.ptp(contributions, axis=1) if n_scores > 1 else np.abs(contributions[:, 0])
        ranked = np.argsort(-influence, kind="stable")
        shown, folded = np.split(ranked[contributions[ranked].any(axis=1)], [max_terms])
    terms = [
        Term(
            str(working.names[feature]),
            number(working.values[feature]),
            contributions[feature].tolist(),
            [working.describe(feature, score) for score in range(n_scores)],
        )
        for feature in shown.tolist()
    ]
    if len(folded):
        name = f"1 other {working.noun}" if len(folded) == 1 else f"{len(folded):,} other {working.noun}s"
        terms.append(Term(name, "", contributions[folded].sum(axis=0).tolist(), [""] * n_scores))
    return terms


def linear_working(X: Matrix, names: Array, coef: Array, intercept: Array) -> Working:
    """The working of z = b + Σ wⱼxⱼ for one row. `coef` is (classes, features), or (1, features) for two."""
    x = as_dense(X)[0]
    return Working(
        formula=f"z = b + Σ wⱼxⱼ,  p = {'σ(z)' if len(coef) == 1 else 'softmax(z)'}",
        base=Term("intercept b", "", intercept.tolist(), [""] * len(coef)),
        names=names,
        values=x,
        contributions=(coef * x).T + 0.0,  # adding 0 turns −0 into 0
        describe=lambda feature, score: f"{number(coef[score, feature])} × {number(x[feature])}",
    )


def number(value: Any) -> str:
    """Show a float in four significant digits or its whole part, and anything else as it is."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


def _cell(working: str, score: float) -> str:
    return f"{working} → {number(score)}" if working else number(score)
