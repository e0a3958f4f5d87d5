"""`tinygraph demo`: train, check, evaluate and draw the examples, and tell the story in one page."""

from pathlib import Path
from typing import Any

import numpy as np

import tinygraph as tg
from tinygraph import viz
from tinygraph.common.files import replacing
from tinygraph.models import GaussianNB, explain
from tinygraph.testing import check_graph

from .examples import EMAILS, EPOCHS, NEW_EMAIL, POSITIVE, Tumours, spam_filter
from .reports.pages import render
from .reports.text import print_evaluation, written
from .terminal import print_heading, print_table, say

PAIR = ["mean texture", "radius error"]  # two columns of very different sizes, to show what scaling does
SAMPLE = [*PAIR, "mean area", "mean smoothness"]  # the columns whose sizes are listed


def run_demo(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    tumours = Tumours()
    model, bayes = tumours.descend(), tumours.fit(GaussianNB())
    evaluation, feeds = tumours.evaluate(model), tumours.feeds(model)
    graph, losses = model[-1].graph_, model[-1].loss_curve_
    say("Logistic regression on the Wisconsin breast cancer data", style="bold")
    say(f"{len(feeds['y'])} rows to train on and {len(evaluation.rows)} to test; class 1 is {POSITIVE}.")
    say(f"{EPOCHS} epochs of gradient descent took the loss from {losses[0]:.3f} to {losses[-1]:.3f}.")
    check_graph(graph, **feeds)
    say("Gradient check passed: every backward rule agrees with finite differences.")
    say()
    print_evaluation(evaluation)

    rivals = []
    for each in (evaluation, tumours.evaluate(bayes)):
        scores = each.scores.loc[POSITIVE]
        rivals.append([each.model_name, *map(written, (each.accuracy, scores.precision, scores.recall))])
    print_heading(f"Beside naive Bayes, on the same rows (precision and recall for {POSITIVE})")
    print_table(["model", "accuracy", "precision", "recall"], rivals)

    spam = spam_filter()
    working = explain(spam, NEW_EMAIL)
    print_heading(f'Naive Bayes on four emails: is "{NEW_EMAIL}" spam?')
    print_table(working.header, working.rows)
    say(working.verdict)

    page = render(
        "demo.html",
        tumours=tumours,
        estimator=model[-1],
        columns=[column for column in model[0].columns_ if column.name in SAMPLE],
        surfaces=_surfaces(tumours, feeds["y"]),
        ops=[viz.plot_op(tg.Sigmoid), viz.plot_op(tg.BCE, y=1)],
        derivatives=_derivatives(graph, feeds),
        loss=viz.plot_loss(model),
        evaluation=evaluation,
        rivals=rivals,
        densities=viz.plot_densities(bayes, None, tumours.X_train, tumours.y_train),
        emails=EMAILS,
        new_email=NEW_EMAIL,
        working=working,
        words=viz.plot_telling_words(spam, top=5),
    )
    with replacing(out / "report.html") as draft:
        draft.write_text(page, encoding="utf-8")
    say()
    say(f"Wrote the whole story to {out / 'report.html'}")
    try:
        picture = viz.draw(graph).save(out / "graph.svg")
        steps = viz.draw(graph.trace(**feeds)).save(out / "graph.html")
    except RuntimeError as error:  # no Graphviz, which the user can mend: a message, not a traceback
        raise OSError(error) from error
    say(f"Wrote the diagram to {picture}")
    say(f"Wrote the two passes, step by step, to {steps}")


def _surfaces(tumours: Tumours, y: Any) -> list[Any]:
    """Descent on a model of two columns, before and after they are scaled."""
    centred = tumours.X_train[PAIR] - tumours.X_train[PAIR].mean()
    plots = []
    for title, X in [("Before scaling", centred), ("After scaling", centred / centred.std(ddof=0))]:
        p = tg.Sigmoid(X.to_numpy() @ tg.Parameter("w", np.zeros(2)))
        plot = viz.plot_loss_surface(tg.Graph(tg.Mean(tg.BCE(p, y))), {}, tg.SGD(0.8), 30)
        plot.set(title=title, xlabel=f"weight of {PAIR[0]}", ylabel=f"weight of {PAIR[1]}")
        plots.append(plot)
    return plots


def _derivatives(graph: tg.Graph, feeds: dict[str, Any], h: float = 1e-5) -> list[list[str]]:
    """For the reader to compare: the first few of ∂L/∂w, by the rules and by central differences."""
    w, grad = graph.parameters[0].value, graph.value_and_grad(**feeds)[1]["w"]
    rows = []
    for at, step in enumerate(h * np.eye(len(w))[:4]):
        rise = graph.forward(**feeds, w=w + step) - graph.forward(**feeds, w=w - step)
        rows.append([f"∂L/∂w[{at}]", f"{grad[at]:.10f}", f"{rise / (2 * h):.10f}"])
    return rows
