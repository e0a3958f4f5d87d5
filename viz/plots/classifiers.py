"""What a fitted classifier has learnt, read from attributes with scikit-learn's names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from scipy.sparse import issparse
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

from tinygraph.common.arrays import Array
from tinygraph.common.estimators import unwrap

from .canvas import GREY, bar_style, colour, entry, labelled, line_style, literal, panels, point_style

_MAX_WORDY_CLASSES = 30


def plot_decision_boundary(
    model: Any, X: Any, y: Any, *, feature_names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """The rows, over the region that a model of two features gives each class. Pale is unsure."""
    points, y = np.asarray(X, dtype=float), np.asarray(y)
    if points.shape != (len(y), 2):
        raise ValueError(f"a boundary needs two features and a label a row, not {points.shape}, {y.shape}")
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    room = 0.08 * np.where(high > low, high - low, 1)
    across, up = np.meshgrid(*np.linspace(low - room, high + room, 200).T)
    grid = np.column_stack([across.ravel(), up.ravel()])
    columns = getattr(X, "columns", None)
    p = model.predict_proba(grid if columns is None else pd.DataFrame(grid, columns=columns))
    p = p.reshape(*across.shape, -1)

    ax = ax or panels(size=(5.4, 4.3))[0]
    runner_up, best = np.moveaxis(np.sort(p)[..., -2:], -1, 0)
    tints = np.array([to_rgb(colour(number)) for number in range(p.shape[-1])])[p.argmax(axis=-1)]
    picture = 1 - 0.3 * (best - runner_up)[..., None] * (1 - tints)
    window = (across.min(), across.max(), up.min(), up.max())
    ax.imshow(picture, extent=window, origin="lower", aspect="auto", interpolation="bilinear")
    for number, label in enumerate(model.classes_):
        lead = p[..., number] - np.where(p[..., number] == best, runner_up, best)
        if lead.min() < 0 < lead.max():
            ax.contour(across, up, lead, [0], colors=GREY, linewidths=1.2)
        ax.scatter(*points[y == label].T, label=entry(label), **point_style(number, len(y)))
    if feature_names is None:
        feature_names = ["x0", "x1"] if columns is None else columns
    xlabel, ylabel = map(literal, feature_names)
    return labelled(ax, "Decision boundary", xlabel, ylabel)


def plot_densities(
    model: Any,
    feature: int | str | None = None,
    X: Any = None,
    y: Any = None,
    *,
    feature_names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Gaussian naive Bayes' bell curve for each class, over histograms of the data if X and y are given.

    `feature` is a name or a position; by default, the one that sets the classes furthest apart, of those
    that have more than two values.
    """
    final, names = _final_step(model, feature_names, "theta_")
    means, spreads = final.theta_, np.sqrt(final.var_)
    if X is not None:
        for transformer in unwrap(model)[0]:
            X = transformer.transform(X)
        X = X.toarray() if issparse(X) else np.asarray(X)
    if feature is None:
        feature = _most_telling_measurement(means, spreads, X)
    column = names.index(feature) if feature in names else feature
    if isinstance(column, str) or not -len(names) <= column < len(names):
        raise ValueError(f"the model has no feature {feature!r}; its first ones are {names[:10]}")
    means, spreads = means[:, column], spreads[:, column]
    if not (spreads > 0).all():
        raise ValueError(f"{names[column]!r} is constant, so it has no density")

    ax = ax or panels()[0]
    # Each class brings its own points, so that a narrow bell beside a wide one keeps its shape.
    x = np.unique(means + spreads * np.linspace(-3.5, 3.5, 141)[:, None])
    for number, (label, mean, spread) in enumerate(zip(final.classes_, means, spreads, strict=True)):
        text = f"{entry(label)}: μ = {mean:.3g}, σ = {spread:.3g}"
        ax.plot(x, norm.pdf(x, mean, spread), label=text, **line_style(number))
    if X is not None and y is not None:
        values, y = X[:, column].astype(float), np.asarray(y)
        values, y = values[np.isfinite(values)], y[np.isfinite(values)]
        bins = np.histogram_bin_edges(values, min(round(1.5 * len(values) ** 0.5), 50)).tolist()
        for number, label in enumerate(final.classes_):
            if (own := y == label).any():
                ax.hist(values[own], bins, density=True, color=colour(number), alpha=0.25)
    ax.set_ylim(bottom=0)
    return labelled(ax, "Each class's bell curve", literal(names[column]), "density")


def _most_telling_measurement(means: Array, spreads: Array, X: Any) -> int:
    """A bell suits no column of two values. Without X, a 0/1 column shows by its variance, μ(1 − μ)."""
    width = np.where((spreads > 0).all(axis=0), spreads.mean(axis=0), np.inf)
    best_first = np.argsort(-np.ptp(means, axis=0) / width, kind="stable").tolist()

    def is_measurement(at: int) -> bool:
        if X is not None:
            return int(pd.Series(X[:, at]).nunique()) > 2
        return not np.allclose(spreads[:, at] ** 2, means[:, at] * (1 - means[:, at]), atol=0.005)

    return int(next((at for at in best_first if width[at] < np.inf and is_measurement(at)), best_first[0]))


def plot_telling_words(
    model: Any, words: Sequence[str] | None = None, *, top: int = 10, ax: Axes | None = None
) -> Axes:
    """The `top` words that most favour each class, for naive Bayes or logistic regression.

    Naive Bayes' words are chosen by how often they occur too. A logistic model's weights keep their signs.
    A Pipeline knows its words; a bare model needs `words`, such as `bag.get_feature_names_out()`.
    """
    final, names = _final_step(model, words, "feature_log_prob_", "coef_")
    if len(final.classes_) > _MAX_WORDY_CLASSES:
        raise ValueError(f"{len(final.classes_)} classes are too many to draw; {_MAX_WORDY_CLASSES} can be")
    is_linear = hasattr(final, "coef_")
    lengths, merits, xlabel = _weights(final) if is_linear else _log_ratios(final)
    count = np.minimum((merits > 0).sum(axis=1), top).sum()
    ax = ax or panels(size=(5.4, 1.3 + 0.21 * max(count, 8)))[0]
    # With no smoothing, a word that only one class has seen is infinitely telling.
    longest = 1.25 * lengths[np.isfinite(lengths)].max(initial=0) or 1
    ticks: list[str] = []
    for number, label in enumerate(map(entry, final.classes_)):
        best = np.argsort(-merits[number], kind="stable")[:top]
        best = best[merits[number, best] > 0]
        own = best[np.argsort(-abs(lengths[number, best]), kind="stable")]
        places, shown = len(ticks) + np.arange(len(own)), lengths[number, own].clip(max=longest)
        bars = ax.barh(places, shown, label=label if own.size else None, **bar_style(number))
        marks = [_bar_label(lead, is_linear) for lead in lengths[number, own]]
        ax.bar_label(bars, marks, padding=3, size="small", color=GREY)
        ticks += [literal(names[word]) for word in own]
    ax.set_yticks(range(count), ticks)
    ax.tick_params(axis="y", length=0)
    ax.axvline(0, color=GREY, linewidth=0.8)
    left, right = ax.get_xlim()
    room = 0.3 * (right - left)  # for the numbers and the legend
    ax.set(xlim=(left - room if left < 0 else 0, right + 1.3 * room), ylim=(count - 0.3, -0.7))
    return labelled(ax, "Most telling words", xlabel, "", "lower right")


def _weights(model: Any) -> tuple[Array, Array, str]:
    """A linear model's bars and how telling each is, as (classes, words), and what the bars measure."""
    w, count = model.coef_, len(model.coef_)
    if count == 1:  # one weight serves both classes
        return w[[0, 0]], np.vstack([-w, w]), f"weight in the log-odds of “{literal(model.classes_[1])}”"
    leads = w - (w.sum(axis=0) - w) / (count - 1)
    return leads, abs(leads), "weight, minus the other classes'"


def _log_ratios(model: Any) -> tuple[Array, Array, str]:
    """The same for naive Bayes: the log of a word's probability over the mean of the other classes'."""
    if isinstance(model.feature_log_prob_, list):
        raise ValueError("this model has a table for each column, not a probability for each word")
    log_p, counts = model.feature_log_prob_, model.feature_count_
    others = [logsumexp(np.delete(log_p, own, axis=0), axis=0) for own in range(len(log_p))]
    with np.errstate(all="ignore"):  # a word that no class has seen tells nothing
        leads = np.nan_to_num(log_p - others + np.log(len(log_p) - 1), posinf=np.inf, neginf=-np.inf)
    # A rare word leads by chance. The log of a count has the error 1/√count, so this is a z-score.
    is_common = counts.sum(axis=0) >= min(5, model.class_count_.sum() / 1000)
    merits = np.where(is_common & (counts > 0), leads, 0) * np.sqrt(counts)
    return leads, merits, "log of how many times likelier in a class"


def _bar_label(lead: float, is_linear: bool) -> str:
    """A weight, or the factor that a difference of logarithms stands for."""
    decimals = 1 if lead < 2.3 else 0
    text = f"{lead:.2g}" if is_linear else f"×{np.exp(lead):,.{decimals}f}"
    return text.replace("inf", "∞").replace("-", "−")


def _final_step(model: Any, names: Any, *one_of: str) -> tuple[Any, list[Any]]:
    """The classifier itself, which must have one of some attributes, and the names of its features."""
    before, final = unwrap(model)
    check_is_fitted(final)
    if not any(hasattr(final, attribute) for attribute in one_of):
        raise ValueError(f"this plot needs a model with {' or '.join(one_of)}, unlike {type(final).__name__}")
    if names is None and before:
        names = make_pipeline(*before).get_feature_names_out()
    if names is None:
        names = getattr(final, "feature_names_in_", [f"x{at}" for at in range(final.n_features_in_)])
    if len(names) != final.n_features_in_:
        raise ValueError(f"there are {len(names)} names for {final.n_features_in_} features")
    return final, list(names)
