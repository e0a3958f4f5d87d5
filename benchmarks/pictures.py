"""Derivations and diagrams of a graph that is already built, beside PyTensor's printing of its gradients."""

from functools import partial
from unittest.mock import patch

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.printing import debugprint, pydotprint

import tinygraph as tg
from tinygraph.viz import draw
from tinygraph.viz.diagrams.layout import render


def our_network(layers):
    h = tg.Input("X", ("n", 30))
    for at in range(1, layers):
        h = tg.Tanh(
            h @ tg.Parameter(f"W{at}", np.eye(30)) + tg.Parameter(f"b{at}", np.zeros(30)), name=f"H{at}"
        )
    z = (h @ tg.Parameter("w", np.zeros(30)) + tg.Parameter("b", 0.0)).named("z")
    return tg.Graph(tg.Mean(tg.BCE(tg.Sigmoid(z, name="p"), tg.Input("y", ("n",)))))


def their_network(layers):
    h, weights = pt.matrix("X"), []
    for at in range(1, layers):
        weights += [pt.matrix(f"W{at}"), pt.vector(f"b{at}")]
        h = pt.tanh(h @ weights[-2] + weights[-1])
    weights += [pt.vector("w"), pt.scalar("b")]
    p, y = pt.sigmoid(h @ weights[-2] + weights[-1]), pt.vector("y")
    return -(y * pt.log(p) + (1 - y) * pt.log(1 - p)).mean(), weights


def their_text(loss, weights):
    return debugprint(pytensor.grad(loss, weights), file="str")


def their_picture(loss, weights):
    """PyTensor's own DOT text, laid out by the same Graphviz as ours."""
    with patch("pydot.Dot.create", lambda dot, **_: render(dot.to_string(), "svg")):
        return pydotprint(pytensor.grad(loss, weights), "unused.svg", format="svg", return_image=True)


def jobs():
    for title, layers in [("logistic regression", 1), ("a 3-layer network", 3), ("a 100-layer network", 100)]:
        graph, theirs = our_network(layers), their_network(layers)
        yield (
            f"`explain` as text, {title}",
            lambda graph=graph: str(tg.explain(graph)),
            {"PyTensor": partial(their_text, *theirs)},
        )
        if layers < 100:
            yield (
                f"`draw` as SVG, {title}",
                lambda graph=graph: draw(graph).svg(),
                {"PyTensor": partial(their_picture, *theirs)},
            )
