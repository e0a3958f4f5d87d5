"""Logistic regression as a graph. Fitting, predicting and `graph_` all take their scores from here.

The parameters are one array θ, of shape (features + 1, scores). Its last row is the intercept, if there is
one, and two classes have a single score.
"""

from functools import cache

import numpy as np

import tinygraph as tg

from ..graph_model import ROW_WEIGHTS, training_feeds, training_loss
from ..inputs import Array, Matrix
from ..rows import Block


def linear(weights: Array, intercept: Array | None) -> tuple[tg.Node, tg.Node]:
    """z = Xw + b, and w. `weights` is (features, scores)."""
    if weights.shape[1] == 1:
        w = tg.Parameter("w", weights[:, 0], ("d",))
        b = None if intercept is None else tg.Parameter("b", intercept[0])
    else:
        w = tg.Parameter("W", weights, ("d", "k"))
        b = None if intercept is None else tg.Parameter("b", intercept, ("k",))
    product = tg.Input("X", ("n", "d")) @ w
    return product if b is None else product + b, w


def _parameter_feeds(weights: Array, intercept: Array | None) -> dict[str, Array]:
    is_binary = weights.shape[1] == 1
    feeds = {"w": weights[:, 0]} if is_binary else {"W": weights}
    if intercept is not None:
        feeds["b"] = intercept.reshape(()) if is_binary else intercept
    return feeds


def split(theta: Array, n_features: int) -> tuple[Array, Array | None]:
    """The weights and the intercept in θ."""
    return theta[:n_features], theta[-1] if len(theta) > n_features else None


def scores(X: Matrix, weights: Array, intercept: Array | None) -> Array:
    """Xw + b, as (rows, scores)."""
    graph = _scores_graph(weights.shape[1] == 1, intercept is not None)
    z: Array = graph.forward(X=X, **_parameter_feeds(weights, intercept))
    return z.reshape(len(z), -1)


def loss_and_gradient(
    block: Block, weights: Array, intercept: Array | None, strength: float
) -> tuple[float, Array]:
    """The loss on a block, and its gradient, flat and in θ's order."""
    feeds = training_feeds(block.X, block.y, block.weights)
    graph = _loss_graph(weights.shape[1] == 1, intercept is not None, bool(strength), ROW_WEIGHTS in feeds)
    penalty = {"λ": np.asarray(strength)} if strength else {}
    loss, grads = graph.value_and_grad(**feeds, **_parameter_feeds(weights, intercept), **penalty)
    return loss, np.concatenate(list(grads.values()), axis=None)


# Sizes are named and the parameters are fed, so all models of a kind share these graphs, compiled once.


@cache
def _scores_graph(is_binary: bool, has_intercept: bool) -> tg.Graph:
    z, _ = _blank_linear(is_binary, has_intercept)
    return tg.Graph(z).compile(kernels=False)


@cache
def _loss_graph(is_binary: bool, has_intercept: bool, is_penalised: bool, is_weighted: bool) -> tg.Graph:
    z, w = _blank_linear(is_binary, has_intercept)
    return training_loss(z, is_weighted, tg.Input("λ") if is_penalised else 0, [w]).compile(kernels=False)


def _blank_linear(is_binary: bool, has_intercept: bool) -> tuple[tg.Node, tg.Node]:
    zeros = np.zeros((1, 1 if is_binary else 2))
    return linear(zeros, zeros[0] if has_intercept else None)
