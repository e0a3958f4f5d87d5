"""Students' own projects: a whole float32 training step, on models and sizes other than the course's."""

from functools import cache, partial
from itertools import pairwise
from types import SimpleNamespace

import jax
import numpy as np
import torch
from torch.nn import functional as F

import tinygraph as tg

# Each library's words for the same few things, so that a model is written once.
TINYGRAPH = SimpleNamespace(
    tanh=tg.Tanh,
    relu=tg.ReLU,
    sigmoid=tg.Sigmoid,
    rows=tg.Take,
    conv=lambda x, K, stride: tg.Conv2d(x, K, stride=stride, padding=1),
    flat=lambda x: x.reshape("n", -1),
    loss=lambda z, y: tg.Mean(tg.CrossEntropy(tg.Softmax(z), y)),
)
TORCH = SimpleNamespace(
    tanh=torch.tanh,
    relu=torch.relu,
    sigmoid=torch.sigmoid,
    rows=lambda table, ids: F.embedding(ids, table),
    conv=lambda x, K, stride: F.conv2d(x, K, stride=stride, padding=1),
    flat=lambda x: x.flatten(1),
    loss=F.cross_entropy,
)
JAX = SimpleNamespace(
    tanh=jax.numpy.tanh,
    relu=jax.nn.relu,
    sigmoid=jax.nn.sigmoid,
    rows=lambda table, ids: table[ids],
    conv=lambda x, K, stride: jax.lax.conv(x, K, (stride, stride), [(1, 1), (1, 1)]),
    flat=lambda x: x.reshape(len(x), -1),
    loss=lambda z, y: -jax.numpy.take_along_axis(jax.nn.log_softmax(z), y[:, None], 1).mean(),
)


def dense(words, X, y, *weights):
    for W, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        X = words.relu(X @ W + b)
    return words.loss(X @ weights[-2] + weights[-1], y)


def strided_cnn(words, X, y, *weights):
    for K in weights[:-1]:
        X = words.relu(words.conv(X, K, 2))
    return words.loss(words.flat(X) @ weights[-1], y)


def bag_of_embeddings(words, X, y, E, W):
    return words.loss(words.rows(E, X).mean(1) @ W, y)


def gru(words, X, y, Wz, Uz, Wr, Ur, W, U, V):
    h = words.tanh(X[:, 0] @ W)
    for t in range(1, X.shape[1]):
        x = X[:, t]
        z, r = words.sigmoid(x @ Wz + h @ Uz), words.sigmoid(x @ Wr + h @ Ur)
        h = (1 - z) * h + z * words.tanh(x @ W + (r * h) @ U)
    return words.loss(h @ V, y)


def layers(*widths):
    return [shape for pair in pairwise(widths) for shape in (pair, pair[1:])]


# The model, the shape of X, those of the weights, and whether it takes Adam or else SGD.
PROJECTS = {
    "Softmax, 4,000×20, 3 classes": (dense, (4000, 20), layers(20, 3), False),
    "Softmax, 6,000×100, 7 classes": (dense, (6000, 100), layers(100, 7), False),
    "784-256-10, batch 128": (dense, (128, 784), layers(784, 256, 10), True),
    "20-48-48-4, batch 500": (dense, (500, 20), layers(20, 48, 48, 4), True),
    "CNN with a stride of 2, 64 images of 28×28": (
        strided_cnn, (64, 1, 28, 28), [(16, 1, 3, 3), (32, 16, 3, 3), (32 * 7 * 7, 10)], True,
    ),
    "CNN with a stride of 2, 32 images of 3×32×32": (
        strided_cnn, (32, 3, 32, 32), [(32, 3, 3, 3), (64, 32, 3, 3), (128, 64, 3, 3), (128 * 16, 10)], True,
    ),
    "A 50,000×256 embedding under SGD": (bag_of_embeddings, (64, 40), [(50_000, 256), (256, 5)], False),
    "GRU, 48×20 steps, 96 wide": (gru, (48, 20, 24), [(24, 96), (96, 96)] * 3 + [(96, 6)], True),
}  # fmt: skip
RATE = 0.001


def with_tinygraph(model, X, y, weights, is_adam):
    inputs = tg.Input("X", ("n", *X.shape[1:]), X.dtype), tg.Input("y", ("n",), int)
    parameters = [tg.Parameter(f"w{at}", w, dtype=np.float32) for at, w in enumerate(weights)]
    graph = tg.Graph(model(TINYGRAPH, *inputs, *parameters)).compile()
    return partial(tg.train_step, graph, {"X": X, "y": y}, tg.Adam(RATE) if is_adam else tg.SGD(RATE))


def with_torch(model, X, y, weights, is_adam):
    data = torch.from_numpy(X), torch.from_numpy(y)
    weights = [torch.tensor(w, requires_grad=True) for w in weights]
    optimizer = (torch.optim.Adam if is_adam else torch.optim.SGD)(weights, RATE, fused=True)

    def step():
        optimizer.zero_grad()
        loss = model(TORCH, *data, *weights)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def with_jax(model, X, y, weights, is_adam):
    def moved(w, m, v, g, t):
        if not is_adam:
            return w - RATE * g, m, v
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        return w - RATE * m / (1 - 0.9**t) / (jax.numpy.sqrt(v / (1 - 0.999**t)) + 1e-8), m, v

    @partial(jax.jit, donate_argnums=0)
    def update(state, t, X, y):
        loss, grads = jax.value_and_grad(lambda weights: model(JAX, X, y, *weights))([w for w, *_ in state])
        return loss, [moved(*each, g, t) for each, g in zip(state, grads, strict=True)]

    data, t = jax.device_put((X, y)), 0
    state = [[jax.numpy.array(x) for x in (w, *[0 * w if is_adam else 0.0] * 2)] for w in weights]

    def step():
        nonlocal state, t
        t += 1
        loss, state = update(state, t, *data)
        return float(jax.block_until_ready((loss, state))[0])

    return step


def task(model, shape, weight_shapes, is_adam):
    random = np.random.default_rng(0)
    fans_in = [np.prod(each[1:]) if len(each) == 4 else min(each[0], 1000) for each in weight_shapes]
    weights = [
        random.normal(0, fan_in**-0.5, each).astype(np.float32)
        for each, fan_in in zip(weight_shapes, fans_in, strict=True)
    ]
    if model is bag_of_embeddings:
        X = random.integers(len(weights[0]), size=shape)
    else:
        X = random.normal(size=shape).astype(np.float32)
    return model, X, random.integers(weight_shapes[-1][-1], size=shape[0]), weights, is_adam


def jobs():
    for title, project in PROJECTS.items():
        steps = cache(lambda project=project: agreeing_steps(task(*project)))
        ours, torch_step, jax_step = (lambda at=at, steps=steps: steps()[at]() for at in range(3))
        yield title, ours, {"PyTorch": torch_step, "JAX": jax_step}


def agreeing_steps(task):
    """The three libraries' steps. Their first losses show that all are timed on the same job."""
    steps = [build(*task) for build in (with_tinygraph, with_torch, with_jax)]
    losses = np.array([[step() for _ in range(3)] for step in steps])
    np.testing.assert_allclose(losses[1:], losses[[0, 0]], 1e-3)
    return steps
