"""A loss and its gradient, all in float64. Peers hold the data in their own form and compile beforehand."""

import subprocess
import sys
from functools import cache, partial
from itertools import pairwise
from types import SimpleNamespace

import jax
import numpy as np
import pytensor
import pytensor.tensor as pt
import torch
from scipy.special import expit

import tinygraph as tg

jax.config.update("jax_enable_x64", True)
F = torch.nn.functional

# Each library's words for the same few things, so that a model is written once.
TINYGRAPH = SimpleNamespace(
    tanh=tg.Tanh,
    sum=tg.Sum,
    binary=lambda z, y: tg.Mean(tg.BCE(tg.Sigmoid(z), y)),
    multi=lambda z, y: tg.Mean(tg.CrossEntropy(tg.Softmax(z), y)),
)
TORCH = SimpleNamespace(
    tanh=torch.tanh, sum=torch.sum, binary=F.binary_cross_entropy_with_logits, multi=F.cross_entropy
)
JAX = SimpleNamespace(
    tanh=jax.numpy.tanh,
    binary=lambda z, y: (jax.nn.softplus(z) - y * z).mean(),
    multi=lambda z, y: -(y * jax.nn.log_softmax(z)).sum(1).mean(),
)
PYTENSOR = SimpleNamespace(
    tanh=pt.tanh,
    binary=lambda z, y: (pt.softplus(z) - y * z).mean(),
    multi=lambda z, y: -(y * pt.special.log_softmax(z, axis=1)).sum(1).mean(),
)


def layers(words, X, y, *weights, is_binary=True):
    """Logistic or softmax regression, on tanh layers if there are more weights than w and b."""
    for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        X = words.tanh(X @ w + b)
    return (words.binary if is_binary else words.multi)(X @ weights[-2] + weights[-1], y)


def chain(words, X, y, w):
    for _ in range(5000):
        w = words.tanh(w) + X
    return words.sum(w)


def graph_of(model, X, y, weights):
    inputs = [
        tg.Input(name, ("n", *a.shape[1:]) if model is not chain else a.shape)
        for name, a in [("X", X), ("y", y)]
    ]
    return tg.Graph(model(TINYGRAPH, *inputs, *(tg.Parameter(f"w{i}", w) for i, w in enumerate(weights))))


def with_tinygraph(model, X, y, weights):
    feeds = {"X": X} if model is chain else {"X": X, "y": y}
    return partial(graph_of(model, X, y, weights).value_and_grad, **feeds)


def with_torch(model, X, y, weights):
    X, y, weights = (
        torch.from_numpy(X),
        torch.from_numpy(y),
        [torch.tensor(w, requires_grad=True) for w in weights],
    )
    return lambda: torch.autograd.grad(model(TORCH, X, y, *weights), weights)


def with_jax(model, X, y, weights):
    step = jax.jit(jax.value_and_grad(lambda weights, X, y: model(JAX, X, y, *weights)))
    arguments = jax.device_put((weights, X, y))
    return lambda: jax.block_until_ready(step(*arguments))


def with_pytensor(model, X, y, weights):
    symbols = [pt.tensor(shape=(None,) * array.ndim) for array in (X, y, *weights)]
    loss = model(PYTENSOR, *symbols)
    return partial(pytensor.function(symbols, [loss, *pt.grad(loss, symbols[2:])]), X, y, *weights)


def with_numpy(_, X, y, weights):
    def step():
        z = X @ weights[0] + weights[1]
        errors = (expit(z) - y) / len(y)
        return np.mean(np.maximum(z, 0) - y * z + np.log1p(np.exp(-abs(z)))), X.T @ errors, errors.sum()

    return step


PEERS = {"PyTorch": with_torch, "JAX": with_jax, "PyTensor": with_pytensor}


def problem(n_rows, *widths):
    random = np.random.default_rng(0)
    X, weights = random.random((n_rows, widths[0])) - 0.5, []
    for shape in pairwise(widths):
        weights += [random.normal(size=shape) / shape[0] ** 0.5, np.zeros(shape[1])]
    if widths[-1] > 1:
        return (
            partial(layers, is_binary=False),
            X,
            np.eye(widths[-1])[random.integers(widths[-1], size=n_rows)],
            weights,
        )
    return layers, X, random.integers(2, size=n_rows) * 1.0, [weights[0][:, 0].copy(), np.zeros(())]


def step_job(title, task, peers):
    def ready(build):  # built in the warm-up call
        built = cache(lambda: build(*task))
        return lambda: built()()

    return title, ready(with_tinygraph), {name: ready(build) for name, build in peers.items()}


def jobs():
    small, by_hand = problem(455, 30, 1), {"(NumPy by hand)": with_numpy}
    yield step_job("Logistic loss and gradient, 455×30", small, PEERS | by_hand)
    yield step_job("Logistic loss and gradient, 20,000×50", problem(20_000, 50, 1), PEERS | by_hand)
    yield step_job("Logistic loss and gradient, 1,000,000×100", problem(1_000_000, 100, 1), PEERS | by_hand)
    peers = {name: lambda build=PEERS[name]: build(*small)() for name in ("JAX", "PyTensor")}
    yield "Building that graph, and a first gradient", lambda: with_tinygraph(*small)(), peers
    yield step_job("Softmax loss and gradient, 1,797×64, 10 classes", problem(1797, 64, 10), PEERS)
    yield step_job("Softmax loss and gradient, 200,000×100, 10 classes", problem(200_000, 100, 10), PEERS)
    yield step_job("Three tanh layers, 64×64", problem(64, 64, 64, 32, 10), PEERS)
    yield step_job("Three tanh layers, 50,000×64", problem(50_000, 64, 64, 32, 10), PEERS)
    yield step_job(
        "A chain of 10,000 ops", (chain, np.ones(10), np.ones(10), [np.ones(10)]), {"PyTorch": with_torch}
    )

    _, X, y, weights = small

    def train_ours():
        tg.train(graph_of(*small), {"X": X, "y": y}, tg.SGD(0.1), epochs=500)

    def train_torch():
        trained = [torch.tensor(w, requires_grad=True) for w in weights]
        optimizer, data = torch.optim.SGD(trained, 0.1), (torch.from_numpy(X), torch.from_numpy(y))
        for _ in range(500):
            optimizer.zero_grad()
            layers(TORCH, *data, *trained).backward()
            optimizer.step()

    yield "tg.train, 500 epochs, 455×30", train_ours, {"PyTorch": train_torch}

    def importing(module):
        return partial(subprocess.run, [sys.executable, "-c", f"import {module}"], check=True)

    yield "Import", importing("tinygraph"), {name: importing(name.lower()) for name in ("JAX", "PyTensor")}
