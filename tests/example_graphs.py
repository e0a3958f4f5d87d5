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
