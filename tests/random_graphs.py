"""A Hypothesis strategy for graphs with a scalar output, and feeds for them at any sizes.

@given(random_graphs())
def test_something(graph):
    graph.value_and_grad(**feeds_for(graph, n=5, d=3, k=2))
"""

from contextlib import suppress

import numpy as np
from hypothesis import strategies as st

import tinygraph as tg

SHAPES = [("n", "d"), ("d", "k"), ("n", "k"), ("d", "d"), ("n", 1), (1, "d"), ("n",), ("d",), ("k",), ()]
AXES = [None, 0, 1, -1, (0, 1)]


def feeds_for(graph, seed=0, **sizes):
    """An array for every Input and Parameter, away from 0 and of either sign. Labels are from 0 to 1."""
    sizes = {"n": 4, "d": 3, "k": 2} | sizes
    rng = np.random.default_rng(seed)
    feeds = {}
    for node in graph.order:
        if isinstance(node, tg.Input | tg.Parameter):
            shape = tuple(sizes.get(size, size) for size in node.shape)
            signs = 1 if node.name.startswith("y") else rng.choice([-1, 1], shape)
            feeds[node.name] = np.asarray(signs * rng.uniform(0.1, 0.9, shape))
    return feeds


@st.composite
def random_graphs(draw, max_steps=8):
    """A Graph over the built-in ops, with shared nodes, broadcasting and the named sizes n, d and k."""
    builder = _Builder(draw)
    for _ in range(draw(st.integers(1, max_steps))):
        builder.grow()
    return tg.Graph(builder.total())


class _Builder:
    def __init__(self, draw):
        self.draw = draw
        self.leaves = 0
        self.pool = [self.leaf("w", self.pick(SHAPES)), self.leaf("x", ("n", "d"))]

    def pick(self, choices):
        return self.draw(st.sampled_from(choices))

    def leaf(self, kind, shape):
        self.leaves += 1
        name = f"{kind}{self.leaves}"
        if kind != "w":
            return tg.Input(name, shape)
        return tg.Parameter(name, np.full([1 if size == 1 else 2 for size in shape], 0.5), shape=shape)

    def joined(self, make, a):
        """`make(a, b)` or `make(b, a)`, where b is a node made earlier or a new leaf that fits."""
        others = self.pool[::-1] + [self.leaf(self.pick("wx"), shape) for shape in SHAPES]
        swap = self.draw(st.booleans())
        fitting = []
        for b in others:
            with suppress(tg.ShapeError):
                fitting.append(make(b, a) if swap else make(a, b))
        return self.pick(fitting) if fitting else a

    def reduced(self, op, a):
        return op(a, axis=self.pick(AXES), keepdims=self.draw(st.booleans()))

    def labelled(self, loss, p):
        # Labels are leaves, which feeds_for can't make at a size such as Reshape's "d·n".
        return p if "·" in str(p.shape) else loss(p, self.leaf("y", p.shape))

    def grow(self):
        """Add a step. What could blow up gets a bounded input, so every graph is well conditioned."""
        a = self.pick(self.pool[::-1])
        steps = [
            lambda: self.joined(tg.Add, a),
            lambda: self.joined(tg.Sub, a),
            lambda: self.joined(tg.Mul, a),
            lambda: self.joined(tg.MatMul, a),
            lambda: self.joined(lambda top, bottom: top / (tg.Tanh(bottom) + 2), a),
            lambda: self.joined(lambda base, power: (tg.Sigmoid(base) + 0.5) ** tg.Tanh(power), a),
            lambda: self.pick([-a, a.T, a**2, 0.5 * a, 1 - a]),
            lambda: self.pick([tg.Sigmoid, tg.Tanh, tg.ReLU])(a),
            lambda: tg.Exp(tg.Tanh(a)),
            lambda: tg.Log(a * a + 1),
            lambda: tg.Softmax(a, axis=self.pick([-1, 0])),
            lambda: tg.Reshape(a, shape=self.pick([(-1,), (-1, 1), (1, -1)])),
            lambda: self.reduced(tg.Sum, a),
            lambda: self.reduced(tg.Mean, a),
            lambda: self.labelled(tg.BCE, tg.Sigmoid(tg.Tanh(a) * 3)),
            lambda: self.labelled(tg.BCE, tg.Tanh(a) * 0.4 + 0.5),
            lambda: self.labelled(tg.CrossEntropy, tg.Softmax(tg.Tanh(a) * 3)),
            lambda: self.labelled(tg.CrossEntropy, tg.Tanh(a) * 0.4 + 0.5),
        ]
        with suppress(tg.ShapeError):  # an axis that this node doesn't have
            self.pool.append(self.pick(steps)())

    def total(self):
        """One scalar from all the nodes that nothing uses yet."""
        used = {source for node in self.pool for source in node.inputs}
        ends = [node for node in dict.fromkeys(self.pool) if node not in used]
        terms = [self.pick([tg.Sum, tg.Mean])(node) if node.shape else node for node in ends]
        return sum(terms[1:], terms[0])
