"""A small neural network, made of the same ops as logistic regression."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import tinygraph as tg

from ..explanation import Working, linear_working
from ..graph_model import shown_loss, training_loss
from ..inputs import Array, Matrix, check_choice, check_count, check_number, subtract
from ..probabilities import class_scores
from ..rows import Rows
from ..scaling import FAR_OFFSET, find_scaling
from .base import MiniBatchClassifier

ACTIVATIONS: dict[str, Callable[..., tg.Node] | None] = {
    "relu": tg.ReLU,
    "tanh": tg.Tanh,
    "logistic": tg.Sigmoid,
    "sigmoid": tg.Sigmoid,
    "identity": None,
}


@dataclass(eq=False, repr=False, kw_only=True)
class MLPClassifier(MiniBatchClassifier):
    """Layers H = activation(XW + b), then logistic or softmax regression on the last of them.

    It trains on standardised columns, and folds that scaling into the first layer afterwards, so `coefs_`
    and `intercepts_` apply to the columns as they are. Training stops when the loss, or with `early_stopping`
    the loss on held-out rows, has not fallen by `tol` for `n_iter_no_change` epochs.

    Fitted: `coefs_`, `intercepts_`, `n_layers_`, `n_iter_`, `loss_`, `loss_curve_`, `validation_losses_` and
    `graph_`.
    """

    hidden_layer_sizes: int | Sequence[int] = field(default=(100,), kw_only=False)
    activation: str = field(default="relu", kw_only=False)
    solver: str = "adam"
    alpha: float = 1e-4
    learning_rate: str = "constant"
    learning_rate_init: float = 1e-3
    momentum: float = 0.9
    nesterovs_momentum: bool = False
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    warm_start: bool = False

    @property
    def graph_(self) -> tg.Graph:
        """The loss as a graph, at the fitted values. It is fed like LogisticRegression's."""
        check_is_fitted(self)
        parameters = _parameters(self.coefs_, self.intercepts_)
        scores = _layers(parameters, self.n_features_in_, self.activation_)[-1]
        penalised = parameters[::2]
        penalised[0] = tg.Constant(self.scale_[:, None], "scale") * penalised[0]  # as it was in training
        return shown_loss(scores, self.weighted_, self.l2_strength_, penalised)

    @property
    def n_layers_(self) -> int:
        """The number of layers, with the input and the output."""
        return len(self.coefs_) + 1

    @property
    def n_outputs_(self) -> int:
        """The number of scores for each row: 1 for two classes."""
        return len(self.intercepts_[-1])

    @property
    def out_activation_(self) -> str:
        """What turns the scores into probabilities."""
        return "logistic" if self.n_outputs_ == 1 else "softmax"

    def _fit(self, rows: Rows) -> None:
        rows, random = self._start(rows)
        check_choice("activation", self.activation, list(ACTIVATIONS))
        check_choice("warm_start", self.warm_start, (False,))
        optimizer = self._optimizer()
        shift, scale = scaling = find_scaling(rows)
        batches = self._batches(rows, scaling.apply, random)
        self.activation_ = self.activation
        self.l2_strength_ = check_number("alpha", self.alpha) / (batches.size * batches.mean_weight)

        parameters = _parameters(*self._random_layers(random))
        scores = _layers(parameters, rows.n_features, self.activation)[-1]
        loss = training_loss(scores, rows.is_weighted, self.l2_strength_, parameters[::2])
        self._train(loss, batches, optimizer)

        values = [parameter.value for parameter in parameters]
        self.coefs_ = [weights.reshape(len(weights), -1) for weights in values[::2]]
        self.intercepts_ = [bias.reshape(-1) for bias in values[1::2]]
        self.coefs_[0] = self.coefs_[0] / scale[:, None]
        self.intercepts_[0] = self.intercepts_[0] - shift @ self.coefs_[0]
        self.scale_ = np.nan_to_num(scale, posinf=1)
        is_far = abs(shift) / scale > FAR_OFFSET
        self.offset_ = shift * is_far if is_far.any() else None

    def _optimizer(self) -> tg.Optimizer:
        check_choice("solver", self.solver, ("adam", "sgd"))
        rate = check_number("learning_rate_init", self.learning_rate_init)
        if self.solver == "adam":  # as in scikit-learn, the settings below are for "sgd" alone
            return tg.Adam(rate, self.beta_1, self.beta_2, check_number("epsilon", self.epsilon, 1e-300))
        check_choice("learning_rate", self.learning_rate, ("constant",))
        check_choice("nesterovs_momentum", self.nesterovs_momentum, (False,))
        return tg.SGD(rate, self.momentum)

    def _random_layers(self, random: np.random.Generator) -> tuple[list[Array], list[Array]]:
        """Glorot's start. From zero, a layer's units would all get the same gradient and stay alike."""
        hidden = [check_count("A layer's size", size) for size in np.ravel(self.hidden_layer_sizes).tolist()]
        widths = [self.n_features_in_, *hidden, 1 if len(self.classes_) == 2 else len(self.classes_)]
        coefs, intercepts = [], []
        for shape in pairwise(widths):
            bound = (6 / sum(shape)) ** 0.5
            coefs.append(random.uniform(-bound, bound, shape))
            intercepts.append(random.uniform(-bound, bound, shape[1]))
        return coefs, intercepts

    def _forward(self, X: Matrix, depth: int) -> Array:
        """The values of layer `depth`, counting from 1, as (rows, units)."""
        intercepts = self.intercepts_[:depth]
        if self.offset_ is not None:  # far columns go near 0, so that rounding doesn't differ from row to row
            X = subtract(X, self.offset_)
            intercepts[0] = intercepts[0] + self.offset_ @ self.coefs_[0]
        feeds = {"X": X}
        for number, (weights, bias) in enumerate(zip(self.coefs_, intercepts, strict=False), start=1):
            feeds[f"W{number}"], feeds[f"b{number}"] = weights, bias
        values: Array = _shared_graph(self.activation_, len(self.coefs_), depth).forward(**feeds)
        return values

    def _scores(self, X: Matrix) -> Array:
        return class_scores(self._forward(X, len(self.coefs_)))

    def _row_width(self) -> int:
        return max(map(len, self.intercepts_))

    def _working(self, X: Matrix, names: Sequence[Any]) -> Working:
        if len(self.coefs_) > 1:
            X = self._forward(X, len(self.coefs_) - 1)
            names = [f"hidden unit {unit}" for unit in range(1, X.shape[1] + 1)]
        working = linear_working(X, names, self.coefs_[-1].T, self.intercepts_[-1], self.classes_)
        return working._replace(formula=f"{working.formula},  where x is the last hidden layer")


def _parameters(coefs: list[Array], intercepts: list[Array]) -> list[Any]:
    """W1, b1, W2, b2, ... For two classes the last W is a vector, which gives one score a row."""
    parameters = []
    for number, (weights, bias) in enumerate(zip(coefs, intercepts, strict=True), start=1):
        if number == len(coefs) and len(bias) == 1:
            weights, bias = weights[:, 0], bias[0]
        parameters += [tg.Parameter(f"W{number}", weights), tg.Parameter(f"b{number}", bias)]
    return parameters


def _layers(parameters: Sequence[tg.Node], n_features: int | str, activation: str) -> list[tg.Node]:
    """X, each hidden layer, and the scores."""
    layers: list[tg.Node] = [tg.Input("X", ("n", n_features))]
    op = ACTIVATIONS[activation]
    for number, (W, b) in enumerate(zip(parameters[::2], parameters[1::2], strict=True), start=1):
        layer = layers[-1] @ W + b
        if b is not parameters[-1]:
            layer = layer.named(f"Z{number}")
            layer = layer if op is None else op(layer, name=f"H{number}")
        layers.append(layer)
    return layers


@cache
def _shared_graph(activation: str, n_layers: int, depth: int) -> tg.Graph:
    """Sizes are named and the weights are fed, so all networks of a kind predict by one compiled graph."""
    weights = []
    for number in range(1, n_layers + 1):
        before, after = f"d{number - 1}", f"d{number}"
        weights += [tg.Input(f"W{number}", (before, after)), tg.Input(f"b{number}", (after,))]
    return tg.Graph(_layers(weights, "d0", activation)[depth]).compile(kernels=False)
