"""The graphs of the lessons, for the tests of derivations and diagrams."""

import numpy as np

import tinygraph as tg

AWKWARD_NAMES = [
    "W:0", "<pad>", "P(y|x)", "a &lt; b", "\\nabla L", "ends with \\", "trọng số", "\\N", "&#65;", 'say "hi"',
    "it's", "</script><img src=x>", "{{ 1 }}", "100%", "$x_1^2$", "lambda", "np", "ℓ", "l", "1st", "arrays",
    "n", "g", "float", "a  b", "]]>", "-->",
]  # fmt: skip


def logistic(penalty=None, names="X y w b z p L n"):
    X, y, w, b, z, p, L, n = names.split()
    w = tg.Parameter(w, [0.5, -1.0, 0.25])
    z = (tg.Input(X, (n, 3)) @ w + tg.Parameter(b, 0.0)).named(z)
    loss = tg.Mean(tg.BCE(tg.Sigmoid(z, name=p), tg.Input(y, (n,))))
    return tg.Graph((loss + penalty * tg.Sum(w**2) if penalty else loss).named(L))


def logistic_feeds(n=4):
    random = np.random.default_rng(0)
    return {"X": random.normal(size=(n, 3)), "y": np.arange(n) % 2}


def network(layers):
    """Softmax regression, or a network with ReLU between its layers."""
    random, h = np.random.default_rng(0), tg.Input("X", ("n", 3))
    for at in range(1, layers + 1):
        mark = at if layers > 1 else ""
        W, b = tg.Parameter(f"W{mark}", random.normal(size=(3, 3))), tg.Parameter(f"b{mark}", np.zeros(3))
        Z = (h @ W + b).named(f"Z{mark}")
        h = tg.ReLU(Z, name=f"H{mark}")
    return tg.Graph(tg.Mean(tg.CrossEntropy(tg.Softmax(Z, name="P"), tg.Input("Y", ("n", 3))), name="L"))


def chain(step, length):
    h = x = tg.Parameter("x", 1e-5)
    for _ in range(length):
        h = step(h, x)
    return tg.Graph(h)


def with_names(names):
    """A weighted sum of squares of parameters with these names, over a size called n."""
    total = tg.Mean(tg.Input("data", ("n",)))
    for at, name in enumerate(names):
        total = total + (at + 1) * tg.Parameter(name, at + 1.0) ** 2
    return tg.Graph(total)


def exported(graph):
    """The exported function, run where nothing but the libraries that it imports can be seen."""
    source = tg.explain(graph).numpy()
    assert "tinygraph" not in source
    exec(source, namespace := {})
    return namespace["value_and_grad"]


def assert_export_matches(graph, tolerance=1e-12, **feeds):
    value, grads = graph.value_and_grad(**feeds)
    ours, our_grads = exported(graph)(**{each.name: each.value for each in graph.parameters} | feeds)
    np.testing.assert_allclose(ours, value, rtol=1e-10, atol=tolerance)
    assert list(our_grads) == list(grads)
    for name, grad in grads.items():
        np.testing.assert_allclose(our_grads[name], grad, rtol=1e-10, atol=tolerance, strict=True)


def weights(name, *shape):
    return tg.Parameter(name, np.random.default_rng(len(name)).normal(size=shape) / 3)


def rnn(steps=8, block=tg.block):
    W_x, W_h, b = weights("W_x", 3, 4), weights("W_h", 4, 4), weights("b", 4)

    @block
    def cell(x, h):
        return tg.Tanh(x @ W_x + h @ W_h + b)

    h = tg.Input("h0", ("n", 4))
    for t in range(1, steps + 1):
        h = cell(tg.Input(f"x{t}", ("n", 3)), h).named(f"h{t}")
    return tg.Graph(tg.Mean((h @ weights("v", 4) - tg.Input("y", ("n",))) ** 2, name="L"))


def swish():
    """A shared node, a long rule and a penalty."""

    class Swish(tg.Op):
        def forward(self, x):
            return x / (1 + np.exp(-x))

        def backward_x(self, grad, out, x):
            s = 1 / (1 + np.exp(-x))
            return grad * (s + x * s * (1 - s))

    w = weights("w", 3)
    z = (tg.Input("X", ("n", 3)) @ w + weights("b")).named("z")
    p = tg.Sigmoid(Swish(z, name="h") + z, name="p")
    penalty = tg.Constant(0.1, name="λ") / 2 * tg.SumOfSquares(w)
    return tg.Graph((tg.Mean(tg.BCE(p, tg.Input("y", ("n",)))) + penalty).named("L"))


def layers():
    """Layers on their own, which between them have every op that selects, joins, pools or normalises."""
    X, A, B = weights("X", 2, 3, 6, 6), weights("A", 3, 4), weights("B", 3, 4)
    normalised = tg.BatchNorm(tg.Conv2d(X, weights("K", 3, 3, 3, 3)), weights("γ", 3), weights("β", 3))
    outputs = [
        tg.Dropout(tg.MaxPool2d(normalised)),
        tg.Softmax(tg.LayerNorm(A[[2, 0, 2]], weights("γ", 4), weights("β", 4))),
        tg.Max(tg.Concat(A, B), axis=1) * tg.LogSumExp(A[:, 1:3] * B[:, 0][:, None], axis=1),
        tg.Mean(tg.Stack(tg.Where(np.eye(3, 4), A, abs(B)), A) @ B.T, axis=1),
        tg.Transpose(tg.Reshape(X, shape=(2, 3, 36)), axes=(1, 0, 2)),
        tg.MaxPool2d(tg.ConvTranspose2d(X, weights("K", 3, 2, 3, 3), stride=2), size=3, padding=1),
        tg.Gather(tg.Pad(tg.GELU(A), value=0.5), [2, 1, 0, 4, 3]),
        tg.Pad(tg.GELU(A, approximate=True) * tg.StopGradient(A + B), width=((0, 0), (2, 1))),
    ]
    graphs = [tg.Graph(output.named("Y")) for output in outputs]
    return [graphs[0].in_training(), *graphs]
