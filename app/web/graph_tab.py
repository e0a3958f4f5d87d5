"""The tab with the graph, where a slider retrains the cancer model."""

import warnings
from collections.abc import Mapping
from functools import partial
from math import log10
from typing import Any

import gradio as gr

from tinygraph import viz

from ..examples import EPOCHS, LEARNING_RATE, Tumours
from ..reports.pages import pane

LOWEST, HIGHEST = -6, 3  # powers of 10


def add_training(models: Mapping[str, Any]) -> None:
    tumours = Tumours()
    graph = tumours.descend()[-1].graph_
    gr.Markdown(
        "## Logistic regression on the breast cancer data\n"
        "Solid arrows compute the loss, and dashed ones carry its gradient back to the parameters."
    )
    gr.HTML(pane(graph=graph))
    with gr.Row():
        power = gr.Slider(
            LOWEST,
            HIGHEST,
            log10(LEARNING_RATE),
            step=0.25,
            min_width=300,
            label="Learning rate, as a power of 10",
            info=f"−1 is a rate of 0.1. Each change trains a fresh model for {EPOCHS} epochs.",
        )
        with gr.Column():
            curve = gr.HTML(retrain(tumours, power.value))
    power.change(
        partial(retrain, tumours),
        power,
        curve,
        api_name="retrain",
        preprocess=False,  # Gradio's own check of an empty field gives no reason
        show_progress="minimal",
        trigger_mode="always_last",
    )
    for title, model in models.items():
        own = getattr(model[-1], "graph_", None)
        if own is not None and viz.draw(own).source != viz.draw(graph).source:
            gr.HTML(pane(text=f"The graph of {title}:", graph=own))


def retrain(tumours: Tumours, power: float | None) -> str:
    """The loss curve and the accuracy at a learning rate of 10 to this power. No served model changes."""
    if not isinstance(power, int | float) or not LOWEST <= power <= HIGHEST:
        return pane(notes=[f"Give the learning rate as a power of 10, from {LOWEST} to {HIGHEST}."])
    with warnings.catch_warnings(action="ignore"):  # the plot gives the diagnosis
        model = tumours.descend(10.0**power)
    accuracy = tumours.evaluate(model).accuracy
    text = f"Learning rate {model[-1].learning_rate:.3g}: accuracy {accuracy:.1%} on the held-out rows."
    return pane(text=text, plots=[viz.plot_loss(model)])
