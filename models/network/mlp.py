"""A small neural network, made of the same ops as logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from sklearn.utils.validation import check_is_fitted

import tinygraph as tg

from ..explanation import Working, linear_working
from ..graph_model import Activation, l2_penalty, run_layers, shown_loss, training_loss
from ..inputs import Array, Matrix, check_choice, check_count, check_number, subtract
from ..moments import FAR_OFFSET, find_scaling
from ..probabilities import class_scores
from ..rows import Rows
from .base import Batches, MiniBatchClassifier

ACTIVATIONS: dict[str, Activation] = {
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
        scores, penalised = self._network(self.coefs_, self.intercepts_)
        scale = self.scale_[:, None] if len(penalised[0].shape) == 2 else self.scale_
        penalised[0] = tg.Constant(scale, "scale") * penalised[0]  # as it was in training
        return shown_loss(scores, self.weighted_, l2_penalty(self.l2_strength_, penalised))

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
        random = self._start(rows)
        check_choice("activation", self.activation, list(ACTIVATIONS))
        check_choice("warm_start", self.warm_start, (False,))
        optimizer = self._optimizer()
        shift, scale = scaling = find_scaling(rows)
        batches = Batches(self, rows, scaling.apply, random)
        self.activation_ = self.activation
        self.l2_strength_ = check_number("alpha", self.alpha) / (batches.size * batches.mean_weight)

        scores, penalised = self._network(*self._random_layers(random))
        loss = training_loss(scores, rows.is_weighted, l2_penalty(self.l2_strength_, penalised))
        self._train(loss, batches, optimizer)

        values, numbers = loss.weights(), range(1, len(penalised) + 1)
        self.coefs_ = [np.column_stack([values[f"W{number}"]]) for number in numbers]
        self.intercepts_ = [values[f"b{number}"].reshape(-1) for number in numbers]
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

    def _network(self, coefs: list[Array], intercepts: list[Array]) -> tuple[tg.Node, list[tg.Node]]:
        """The scores, and W1, W2, ... For two classes the last W is a vector, which gives one score a row."""
        layer: tg.Node = tg.Input("X", ("n", self.n_features_in_))
        activation, weights = ACTIVATIONS[self.activation_], list[tg.Node]()
        for number, (W, b) in enumerate(zip(coefs, intercepts, strict=True), start=1):
            is_last = number == len(coefs)
            if is_last and len(b) == 1:
                W, b = W[:, 0], b[0]
            weights.append(tg.Parameter(f"W{number}", W))
            layer = layer @ weights[-1] + tg.Parameter(f"b{number}", b)
            if not is_last:
                layer = layer.named(f"Z{number}")
                layer = layer if activation is None else activation(layer, name=f"H{number}")
        return layer, weights

    def _forward(self, X: Matrix, depth: int) -> Array:
        """The values of layer `depth`, counting from 1, as (rows, units)."""
        intercepts = self.intercepts_[:depth]
        if self.offset_ is not None:  # far columns go near 0, so that rounding doesn't differ from row to row
            X = subtract(X, self.offset_)
            intercepts[0] = intercepts[0] + self.offset_ @ self.coefs_[0]
        activations = (ACTIVATIONS[self.activation_],) * (len(self.coefs_) - 1) + (None,)
        return run_layers(X, self.coefs_, intercepts, activations[:depth])

    def _scores(self, X: Matrix) -> Array:
        return class_scores(self._forward(X, len(self.coefs_)))

    def _row_width(self) -> int:
        return max(map(len, self.intercepts_))

    def _working(self, X: Matrix, names: Array) -> Working:
        if len(self.coefs_) == 1:
            return linear_working(X, names, self.coefs_[0].T, self.intercepts_[0])
        H = self._forward(X, len(self.coefs_) - 1)
        names = np.array([f"hidden unit {unit}" for unit in range(1, H.shape[1] + 1)])
        working = linear_working(H, names, self.coefs_[-1].T, self.intercepts_[-1])
        formula = f"{working.formula},  where x is the last hidden layer"
        return working._replace(formula=formula, noun="hidden unit")
