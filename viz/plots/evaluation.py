"""How good the predictions are.

`probabilities` is what `predict_proba` returns, with a column for each of `classes` (by default the sorted
labels of `actual`), or just the column of the `positive` class (by default the last).
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.metrics import ConfusionMatrixDisplay, PrecisionRecallDisplay, RocCurveDisplay
from sklearn.utils.multiclass import unique_labels

from .canvas import GREY, entry, labelled, line_style, literal, panels, point_style

Curve = tuple[Any, NDArray[Any], NDArray[Any]]  # a label, which rows have it, and each row's probability

_MAX_CLASSES = 300  # in a confusion matrix
_MAX_CURVES = 10
_MAX_RINGS, _MAX_NAMED_ROWS = 30, 6


def plot_confusion_matrix(
    actual: Any, predicted: Any, *, classes: Sequence[Any] | None = None, ax: Axes | None = None
) -> Axes:
    """How many rows of each actual class were predicted as each class."""
    labels = list(unique_labels(actual, predicted) if classes is None else classes)
    if len(labels) > _MAX_CLASSES:
        raise ValueError(f"{len(labels)} classes are too many to draw; choose up to {_MAX_CLASSES} `classes`")
    names = [literal(label) for label in labels]
    side = min(3.6 + 0.25 * len(labels), 12)
    ax = ax or panels(size=(side + 0.5, side - 0.2))[0]
    crowded = len(labels) * max(map(len, names)) > 36
    ConfusionMatrixDisplay.from_predictions(
        actual,
        predicted,
        labels=labels,
        display_labels=names,
        include_values=len(labels) <= 30,
        values_format=",d",
        xticks_rotation="vertical" if crowded else "horizontal",
        text_kw={"fontsize": max(18 - len(labels), 7)},
        im_kw={"vmin": 0},
        cmap="Blues",
        colorbar=len(labels) > 30,
        ax=ax,
    )
    ax.tick_params(length=0, labelsize=min(10, 600 / len(labels)))
    ax.spines[:].set_visible(False)
    return labelled(ax, "Confusion matrix", "predicted", "actual")


def plot_roc(
    actual: Any, probabilities: Any, *, classes: Any = None, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """Hits against false alarms over all thresholds. With more than two classes, each faces the rest."""
    curves = _one_against_rest(actual, probabilities, classes, positive)
    ax = ax or panels()[0]
    for number, (label, is_it, p) in enumerate(curves):
        curve = RocCurveDisplay.from_predictions(is_it, p, ax=ax)
        curve.line_.set(label=f"{entry(label)}: area {curve.roc_auc:.3f}", **line_style(number))
    ax.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1, label="guessing")
    return labelled(ax, "ROC curve", "false positive rate", "true positive rate (recall)", "lower right")


def plot_precision_recall(
    actual: Any, probabilities: Any, *, classes: Any = None, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """Precision against recall over all thresholds. With more than two classes, each faces the rest."""
    curves = _one_against_rest(actual, probabilities, classes, positive)
    ax = ax or panels(size=(5.4 if len(curves) <= 3 else 6.8, 3.9))[0]
    for number, (label, is_it, p) in enumerate(curves):
        curve = PrecisionRecallDisplay.from_predictions(is_it, p, ax=ax)
        curve.line_.set(label=f"{entry(label)}: average precision {curve.average_precision:.3f}")
        curve.line_.set(**line_style(number))
    if len(curves) == 1:
        ax.axhline(is_it.mean(), linestyle=":", color=GREY, linewidth=1, label="guessing")
    place = "lower left" if len(curves) <= 3 else (1.03, 0)
    return labelled(ax, "Precision and recall", "recall", "precision", place)


def plot_predictions(
    actual: Any,
    probabilities: Any,
    *,
    classes: Any = None,
    positive: Any = None,
    threshold: float = 0.5,
    margin: float | None = None,
    rows: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Each row's probability of the positive class, marked by its actual class.

    Borderline rows are marked, and the nearest to the threshold are named by `rows` or their position.
    They lie within `margin` of it or, by default, have odds within a factor of 7/3 of its odds: from 0.3 to
    0.7 around 0.5, and from 0.05 to 0.21 around 0.1.
    """
    curves = _one_against_rest(actual, probabilities, classes, positive)
    if len(curves) > 1:
        raise ValueError("with more than two classes, say which one to plot as `positive`")
    ((label, is_it, p),) = curves
    names = np.arange(len(p)) if rows is None else np.asarray(rows)
    rank = p.argsort(kind="stable").argsort()
    ax = ax or panels(size=(6.2, 3.9))[0]
    others = np.unique(np.asarray(actual)[~is_it])
    for number, name in [(1, label), (0, others[0] if len(others) == 1 else "another class")]:
        own = is_it == number
        dots = ax.scatter(rank[own], p[own], label=f"actually {literal(name)}", **point_style(number, len(p)))
        dots.set_zorder(2 + (own.mean() < 0.5))  # the rarer class lies on top

    if margin is None:
        centre = logit(np.clip(threshold, 1e-15, 1 - 1e-15))
        low, high = expit(centre + np.log([3 / 7, 7 / 3]))
        distance = abs(logit(p) - centre)
    else:
        low, high, distance = threshold - margin, threshold + margin, abs(p - threshold)
    count = np.count_nonzero((low <= p) & (p <= high))
    borderline = distance.argsort(kind="stable")[:count]
    ax.axhline(threshold, color=GREY, linewidth=1, linestyle="--")
    ax.axhspan(low, high, color="#F0E442", alpha=0.2, lw=0, label=f"borderline: {count:,} of {len(p):,}")
    ringed = borderline if count <= _MAX_RINGS else borderline[:_MAX_NAMED_ROWS]
    ax.scatter(rank[ringed], p[ringed], s=110, facecolors="none", edgecolors=GREY, linewidths=0.8)
    named = sorted(borderline[:_MAX_NAMED_ROWS], key=rank.__getitem__)
    for place, row in enumerate(named):  # in a column of their own, since the points may be too close
        align, shift = ("left", 0.16) if rank[named[0]] < 0.6 * len(p) else ("right", -0.16)
        spot = rank[named[0]] + shift * len(p), np.clip(threshold, 0.25, 0.75) + 0.07 * (place - 2.5)
        line = {"arrowstyle": "-", "color": GREY, "lw": 0.5, "shrinkB": 6, "relpos": (shift < 0, 0.5)}
        text = f"row {literal(names[row])}: {p[row]:.2f}"
        ax.annotate(text, (rank[row], p[row]), spot, ha=align, va="center", size="small", arrowprops=line)
    ax.set_ylim(-0.04, 1.04)
    wrong = np.count_nonzero((p >= threshold) != is_it)
    title = f"Predicted against actual: {wrong:,} wrong at {threshold:g}"
    return labelled(ax, title, "rows, in order of probability", f"P({literal(label)})", "upper left")


def _one_against_rest(actual: Any, probabilities: Any, classes: Any, positive: Any) -> list[Curve]:
    actual, p = np.asarray(actual), np.asarray(probabilities, dtype=float)
    labels = np.asarray(np.unique(actual) if classes is None else classes).tolist()
    if actual.ndim != 1 or p.shape not in [actual.shape, (len(actual), len(labels))]:
        raise ValueError(
            f"probabilities of shape {p.shape} don't fit labels of shape {actual.shape} in {len(labels)} "
            "classes; if some classes have no rows here, pass `classes=model.classes_`"
        )
    if positive is not None and positive not in labels:
        raise ValueError(f"positive is {positive!r}, but the classes are {labels}")
    if positive is None and p.ndim == 1 and len(labels) > 2:
        raise ValueError(f"say as `positive` which of the {len(labels)} classes these probabilities are for")
    if positive is None and len(labels) <= 2:
        positive = labels[-1]
    counts = Counter({x: np.count_nonzero(actual == x) for x in (labels if positive is None else [positive])})
    commonest = dict(counts.most_common(_MAX_CURVES))
    chosen = [label for label in counts if 0 < commonest.get(label, 0) < len(actual)]
    if not chosen:
        raise ValueError("this plot needs rows both inside and outside the positive class")
    return [(label, actual == label, p if p.ndim == 1 else p[:, labels.index(label)]) for label in chosen]
