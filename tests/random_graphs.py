"""A Hypothesis strategy for graphs with a scalar output, and feeds for them at any sizes.

@given(random_graphs())
def test_something(graph):
    graph.value_and_grad(**feeds_for(graph, n=5, d=3, k=2))
"""

from contextlib import suppress
from random import Random

import numpy as np
from hypothesis import strategies as st

import tinygraph as tg
from tinygraph.shapes.signatures import LEADING_AXES, parse_signature
from tinygraph.shapes.sizes import evaluate, evaluate_all, names_in

SHAPES = [("n", "d"), ("d", "k"), ("n", "k"), ("d", "d"), ("n", 1), (1, "d"), ("n",), ("d",), ("k",), ()]
AXES = [None, 0, 1, -1, (0, 1)]
# Values to try for an option of this name, in any op.
OPTIONS = {
    "axis": [0, 1, -1, (0, 1)],
    "keepdims": [False, True],
    "axes": [None, (1, 0, 2), (0, 2, 1), (0, 2, 1, 3)],
    "index": [np.s_[::-1], np.s_[:, 0], np.s_[..., None], np.s_[-1], np.s_[:, ::2], np.s_[..., :1]],
    "shape": [(-1,), (1, -1), (-1, 1)],
    "stride": [1, 2],
    "padding": [0, 1],
    "size": [2, (1, 3)],
    "approximate": [False, True],
    "width": [1, ((0, 0), (1, 2)), ((2, 0),)],
    "value": [0.0, -0.5],
    "training": [False, True],
}
NEEDS_BOUNDED_INPUTS = (
    tg.Div,
    tg.Power,
    tg.Exp,
    tg.Log,
    tg.BCE,
    tg.CrossEntropy,
)  # `grow` has steps for these


def public_ops():
    return [op for name in tg.ops.__all__ if (op := getattr(tg.ops, name)) is not tg.Op]


def feeds_for(graph, seed=0, **sizes):
    """An array for every Input and Parameter, away from 0 and of either sign. Labels are from 0 to 1."""
    sizes = {"n": 4, "d": 3, "k": 2} | sizes
    rng = np.random.default_rng(seed)
    feeds = {}
    for node in graph.order:
        if isinstance(node, tg.Input | tg.Parameter):
            shape = evaluate_all(node.shape, sizes)
            signs = 1 if node.name.startswith("y") else rng.choice([-1, 1], shape)
            feeds[node.name] = np.asarray(signs * rng.uniform(0.1, 0.9, shape))
    for op in (node for node in graph.order if isinstance(node, tg.Op)):
        for position, source in enumerate(op.inputs):
            if isinstance(domain := op.domain_of(position), tg.Indices):
                feeds[source.name] = rng.integers(
                    evaluate(domain.count, sizes), size=feeds[source.name].shape
                )
    return feeds


@st.composite
def random_graphs(draw, max_steps=8, ops=()):
    """A Graph over the built-in ops, with shared nodes, broadcasting and the named sizes n, d and k.

    Its steps are arithmetic, activations and losses, and also any of `ops`, which need no code here.
    """
    builder = _Builder(draw)
    for _ in range(draw(st.integers(1, max_steps))):
        if ops and draw(st.integers(0, 2)) < 2:
            builder.apply(builder.pick([op for op in ops if op not in NEEDS_BOUNDED_INPUTS]))
        else:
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
            return tg.Input(name, shape, dtype=int if kind == "i" else float)
        sizes = {name: 2 for size in shape for name in names_in(size)}
        return tg.Parameter(name, np.full([evaluate(size, sizes) for size in shape], 0.5), shape=shape)

    def apply(self, op):
        """Add a node of any op, from what its class declares. Its inputs are earlier nodes where some fit."""
        random = Random(self.draw(st.integers(0, 2**32)))  # most proposals don't fit, which needn't be shrunk
        for _ in range(40):
            options = {name: random.choice(values) for name, values in OPTIONS.items() if hasattr(op, name)}
            shapes = self.propose_shapes(op, random)
            names = [*op.input_names, *op.input_names[-1:] * 2]
            inputs = [
                self.source(op.domain.get(name), shape, random)
                for name, shape in zip(names, shapes, strict=False)
            ]
            with suppress(ValueError, TypeError):
                node = op(*inputs, **options)
                # An input with no rule, such as a mask, is fed.
                for at, source in enumerate(inputs):
                    if not hasattr(op, f"backward_{names[at]}") and not isinstance(source, tg.Input):
                        inputs[at] = self.leaf("y", source.shape)
                if len(node.shape) <= 4 and all(
                    evaluate(size, dict.fromkeys("ndk", 1)) > 0 for size in node.shape
                ):
                    self.pool.append(op(*inputs, **options))
                    return

    def propose_shapes(self, op, random):
        recent = random.choice(self.pool[-3:]).shape
        if op.signature == "elementwise":
            count = len(op.input_names) + op.is_variadic * random.randrange(3)
            return [recent, *(random.choice([recent, recent, recent[1:], ()]) for _ in range(count - 1))]
        form = random.choice(parse_signature(op.signature))
        pools = {"n": ["n"], "h": [4, 5], "w": [3, 6], "u": [1, 2, 3], "v": [2, 3]}
        sizes = {
            name: random.choice(pools.get(name, ["d", "k", 3])) for shape in form.inputs for name in shape
        }
        sizes = {name: (size,) for name, size in sizes.items()} | {
            LEADING_AXES: random.choice([(), ("n",), ("n", 2)])
        }
        first = form.inputs[0]
        if len(first) == len(recent) and random.random() < 0.7 and not {"h", LEADING_AXES} & set(first):
            sizes |= {name: (size,) for name, size in zip(first, recent, strict=True)}
        return [sum((sizes[name] if name != 1 else (1,) for name in shape), ()) for shape in form.inputs]

    def source(self, domain, shape, random):
        if isinstance(domain, tg.Indices):
            return self.leaf("i", shape)
        if domain:  # feeds for labels are from 0.1 to 0.9
            return self.leaf("y", shape)
        fitting = [node for node in self.pool if node.shape == shape]
        return (
            random.choice(fitting[-2:])
            if fitting and random.random() < 0.8
            else self.leaf(random.choice("wwx"), shape)
        )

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
