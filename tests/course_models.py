"""The course's four models, from built-in ops alone. Each function gives its loss graph and its scores."""

import numpy as np

import tinygraph as tg


def weights(random, name, *shape, fan_in=None):
    return tg.Parameter(name, random.normal(0, (fan_in or shape[0]) ** -0.5, shape))


def zeros(name, *shape):
    return tg.Parameter(name, np.zeros(shape))


def ones(name, *shape):
    return tg.Parameter(name, np.ones(shape))


def word2vec(vocabulary=50, width=8, seed=0):
    random = np.random.default_rng(seed)
    centre, context = tg.Input("centre", ("n",), dtype=int), tg.Input("context", ("n",), dtype=int)
    noise = tg.Input("noise", ("n", "k"), dtype=int)
    V, U = (weights(random, name, vocabulary, width, fan_in=width) for name in "VU")
    v = V[centre].named("v")
    real = tg.Sum(U[context] * v, axis=1, name="s")
    fake = tg.Sum(U[noise] * v[:, None], axis=2, name="S")
    losses = tg.BCE(tg.Sigmoid(real, name="p"), 1) + tg.Sum(tg.BCE(tg.Sigmoid(fake, name="P"), 0), axis=1)
    return tg.Graph(tg.Mean(losses, name="L")), real


def cnn(side=8, filters=(16, 32), classes=10, rate=0.25, seed=0):
    random = np.random.default_rng(seed)

    @tg.block
    def conv(h, at, count):
        K = weights(random, f"K{at}", count, h.shape[1], 3, 3, fan_in=9 * h.shape[1])
        Z = tg.Conv2d(h, K, padding=1, name=f"Z{at}")
        return tg.ReLU(tg.BatchNorm(Z, ones(f"γ{at}", count), zeros(f"β{at}", count)), name=f"H{at}")

    h, y = tg.Input("X", ("n", 1, side, side)), tg.Input("y", ("n",), dtype=int)
    for at, count in enumerate(filters, 1):
        h = conv(h, at, count)
    features = tg.Dropout(tg.Reshape(tg.MaxPool2d(h), shape=("n", -1)), rate=rate, name="F")
    Z = (features @ weights(random, "W", features.shape[1], classes) + zeros("b", classes)).named("Z")
    return tg.Graph(tg.Mean(tg.CrossEntropy(tg.Softmax(Z, name="P"), y), name="L")), Z


def lstm(vocabulary=30, embedding=16, width=64, steps=16, seed=0):
    random = np.random.default_rng(seed)
    E = weights(random, "E", vocabulary, embedding, fan_in=1)
    W, b = weights(random, "W", embedding + width, 4 * width), zeros("b", 4 * width)

    @tg.block
    def cell(x, h, c):
        z = (tg.Concat(x, h) @ W + b).named("z")
        i, f, g, o = (z[:, at * width : (at + 1) * width] for at in range(4))
        i, f, o = tg.Sigmoid(i, name="i"), tg.Sigmoid(f, name="f"), tg.Sigmoid(o, name="o")
        c = (f * c + i * tg.Tanh(g, name="g")).named("c")
        return (o * tg.Tanh(c)).named("h"), c

    ids, y = tg.Input("ids", ("n", steps), dtype=int), tg.Input("y", ("n", steps), dtype=int)
    h, c, states = tg.Input("h0", ("n", width)), tg.Input("c0", ("n", width)), []
    for t in range(steps):
        h, c = cell(E[ids[:, t]].named(f"x{t + 1}"), h, c)
        states.append(h)
    Z = (tg.Stack(*states, axis=1, name="H") @ weights(random, "V", width, vocabulary)).named("Z")
    return tg.Graph(tg.Mean(tg.CrossEntropy(tg.Softmax(Z, name="P"), y), name="L")), Z


def transformer(vocabulary=10, width=32, heads=2, steps=12, seed=0):
    random = np.random.default_rng(seed)

    def norm(x, at):
        return tg.LayerNorm(x, ones(f"γ{at}", width), zeros(f"β{at}", width), name=f"N{at}")

    def split(x, name):
        by_head = tg.Reshape(x @ weights(random, f"W_{name}", width, width), shape=("n", steps, heads, -1))
        return tg.Transpose(by_head, axes=(0, 2, 1, 3), name=name)

    @tg.block
    def attention(x):
        normed = norm(x, 1)
        Q, K, V = (split(normed, name) for name in "QKV")
        mask = tg.Constant(np.triu(np.full((steps, steps), -np.inf), 1), name="M")
        A = tg.Softmax((Q @ K.mT / np.sqrt(width // heads) + mask).named("S"), name="A")
        joined = tg.Reshape(tg.Transpose(A @ V, axes=(0, 2, 1, 3)), shape=("n", steps, width), name="O")
        return joined @ weights(random, "W_O", width, width)

    @tg.block
    def feed_forward(x):
        W1, b1 = weights(random, "W1", width, 4 * width), zeros("b1", 4 * width)
        return tg.ReLU(norm(x, 2) @ W1 + b1, name="H") @ weights(random, "W2", 4 * width, width)

    ids, y = tg.Input("ids", ("n", steps), dtype=int), tg.Input("y", ("n", steps), dtype=int)
    E = weights(random, "E", vocabulary, width, fan_in=1)
    x = (E[ids] + weights(random, "Pos", steps, width, fan_in=1)).named("X")
    x = (x + attention(x)).named("X1")
    x = (x + feed_forward(x)).named("X2")
    Z = (x @ weights(random, "U", width, vocabulary)).named("Z")
    return tg.Graph(tg.Mean(tg.CrossEntropy(tg.Softmax(Z, name="P"), y), name="L")), Z


def random_feeds(graph, seed=0, ids_below=5, **sizes):
    random, feeds = np.random.default_rng(seed), {}
    for node in (node for node in graph.order if isinstance(node, tg.Input)):
        shape = [sizes.get(size, size) for size in node.shape]
        feeds[node.name] = (
            random.integers(ids_below, size=shape) if node.dtype.kind == "i" else random.normal(size=shape)
        )
    return feeds
