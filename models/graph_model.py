"""What the models that are graphs share: layers, the loss at the graph's end, and the way it is fed."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

import tinygraph as tg

from .inputs import Array, Matrix
from .rows import Block

CLASS_NUMBERS, ROW_WEIGHTS = "class numbers", "row weights"  # no node of a user's graph will have these names

Activation = Callable[..., tg.Node] | None


def run_layers(
    X: Matrix, weights: list[Array], biases: list[Array], activations: tuple[Activation, ...] = (None,)
) -> Array:
    """Put X through activation(XW + b) for each layer in turn. The result is (rows, units)."""
    feeds = {"X": X}
    for number in range(len(activations)):
        feeds[f"W{number}"], feeds[f"b{number}"] = weights[number], biases[number]
    return np.asarray(_layers_graph(activations).forward(**feeds))


@cache
def _layers_graph(activations: tuple[Activation, ...]) -> tg.Graph:
    layer: tg.Node = tg.Input("X", ("n", "d0"))
    for number, activation in enumerate(activations):
        layer, _ = blank_layer(layer, number)
        layer = layer if activation is None else activation(layer)
    return tg.Graph(layer).compile(kernels=False)


def blank_layer(X: tg.Node, number: int) -> tuple[tg.Node, tg.Node]:
    """XW + b, and W. Sizes are named and the weights are fed, so all models of a kind share one graph."""
    W = tg.Parameter(f"W{number}", np.zeros((1, 1)), (f"d{number}", f"d{number + 1}"))
    return X @ W + tg.Parameter(f"b{number}", np.zeros(1), W.shape[1:]), W


def training_loss(scores: tg.Node, weighted: bool, penalty: tg.Node | None = None) -> tg.Graph:
    """The loss as a fit computes it. It is fed by `training_feeds`."""
    labels = tg.Input(CLASS_NUMBERS, ("n",), dtype=float if len(scores.shape) == 1 else int)
    weights = tg.Input(ROW_WEIGHTS, ("n",)) if weighted else None
    return tg.Graph(_loss(_probabilities(scores), labels, weights, penalty))


def training_feeds(block: Block) -> dict[str, Any]:
    feeds = {"X": block.X, CLASS_NUMBERS: block.y}
    return feeds if block.weights is None else feeds | {ROW_WEIGHTS: block.weights}


def shown_loss(scores: tg.Node, weighted: bool, penalty: tg.Node | None = None) -> tg.Graph:
    """The same loss as on the board, for `graph_`: with y (0 or 1) or Y (one-hot), and the weights s."""
    taken = tg.Graph(scores).nodes

    def unused(name: str) -> str:
        return unused(name + "_") if name in taken else name

    z, p, y = map(unused, "zpy" if len(scores.shape) == 1 else "ZPY")
    probabilities = _probabilities(scores if scores.name else scores.named(z)).named(p)
    weights = tg.Input(unused("s"), ("n",)) if weighted else None
    loss = _loss(probabilities, tg.Input(y, scores.shape), weights, penalty)
    return tg.Graph(loss.named(unused("L")))


def _probabilities(scores: tg.Node) -> tg.Node:
    """One score a row means two classes."""
    return tg.Sigmoid(scores) if len(scores.shape) == 1 else tg.Softmax(scores)


def _loss(p: tg.Node, labels: tg.Node, weights: tg.Node | None, penalty: tg.Node | None) -> tg.Node:
    """L = the mean cross-entropy + the penalty."""
    losses = tg.BCE(p, labels) if len(p.shape) == 1 else tg.CrossEntropy(p, labels)
    loss = tg.Mean(losses if weights is None else weights * losses)
    return loss if penalty is None else loss + penalty


def l2_penalty(strength: float, weights: Sequence[tg.Node]) -> tg.Node | None:
    """λ/2·Σw², or None if λ is 0."""
    first, *others = map(tg.SumOfSquares, weights)
    return tg.Constant(strength, "λ") / 2 * sum(others, first) if strength else None


def require_two_classes(classes: Array, totals: Array) -> None:
    if np.count_nonzero(totals) < 2:
        only = classes[totals > 0].tolist()
        cause = "y has" if len(classes) == 1 else "The weights leave"
        raise ValueError(f"{cause} only one class, {only}, but at least two are needed to tell them apart.")
