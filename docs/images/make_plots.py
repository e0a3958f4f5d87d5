"""Redraw plots.png: python docs/images/make_plots.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_iris, make_blobs

import tinygraph as tg
from tinygraph import viz
from tinygraph.models import GaussianNB

figure = Figure((14, 7.6), layout="constrained")
axes = figure.subplots(2, 3).flat

X, y = make_blobs(120, centers=[[-1, -1], [1, 0.5]], random_state=0)
p = tg.Sigmoid(tg.Input("X", ("n", 2)) @ tg.Parameter("w", [-1.0, 2.0]))
graph, feeds = tg.Graph(tg.Mean(tg.BCE(p, tg.Input("y", ("n",))))), {"X": X, "y": y}
viz.plot_loss_surface(graph, feeds, tg.SGD(1.0), 40, ax=axes[1])
viz.plot_loss(tg.train(graph, feeds, tg.SGD(1.0), 40), ax=axes[0])
viz.plot_op(tg.Sigmoid, ax=axes[2])
viz.plot_predictions(np.array(["no", "yes"])[y], tg.Graph(p).forward(X=X), ax=axes[3])

iris = load_iris(as_frame=True)
petals, species = iris.data.iloc[:, 2:], iris.target_names[iris.target]
model = GaussianNB().fit(petals, species)
viz.plot_decision_boundary(model, petals, species, ax=axes[4])
viz.plot_densities(model, 0, petals, species, ax=axes[5])

figure.savefig(Path(__file__).with_name("plots.png"), dpi=90)
