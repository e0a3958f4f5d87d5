"""The tabs. A model's predicts from a form or a file, and the graph's retrains the cancer model."""

import tempfile
import warnings
from collections.abc import Mapping
from functools import partial
from math import log10
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np
import pandas as pd

from tinygraph import viz
from tinygraph.models import Column, TableEncoder, explain
from tinygraph.models.features.cells import CellError

from ..dataset.reading import read_columns
from ..examples import EPOCHS, LEARNING_RATE, Tumours
from ..learning import predicting
from ..learning.evaluation import classify
from ..notes import Notes
from ..options import ReadOptions
from ..reports.pages import pane, render
from ..reports.text import scaling_note

LOWEST, HIGHEST = -6, 3  # learning rates, as powers of 10
MAX_FIELDS = 200
MAX_LETTERS = 100_000
MAX_MEGABYTES = 20
_ACCEPTED = f"CSV, TSV or xlsx, up to {MAX_MEGABYTES} MB"
_REFUSED = f"That file is too large, or its upload failed. The limit is {MAX_MEGABYTES} MB."
_PREVIEW_ROWS = 10
_SINGLE = ("sep", "decimal", "header", "encoding", "sheet")  # options that take one value
_REPEATED = ("missing", "keep")


def add_form(model: Any) -> None:
    """A field for each of the model's columns, and beside them the prediction and its working."""
    encoder = model[0]
    columns, others = encoder.columns_[:MAX_FIELDS], len(encoder.columns_[MAX_FIELDS:])
    examples = [[_as_text(column, row[column.name]) for column in columns] for row in encoder.examples_]
    # A typical text is an empty one, which would show nothing.
    start = [
        examples[0][at] if column.kind == "text" and examples else _as_text(column, column.typical)
        for at, column in enumerate(columns)
    ]
    answer = partial(predict_row, model)
    verdict, probabilities, working = answer(*start)

    headline = gr.HTML(verdict, elem_classes="verdict")
    with gr.Row():
        with gr.Column(scale=5):
            top = gr.Column()  # the examples go above the fields, but need them to exist
            with gr.Row():
                fields = list(map(_field, columns, start))
            if others:
                gr.Markdown(f"The other {others:,} columns keep their typical values. A file sets them all.")
        with gr.Column(scale=6) as side:
            button = gr.Button("Predict", variant="primary")
            bars = gr.Label(probabilities, label="Probabilities", num_top_classes=10, show_heading=False)
    with side if len(model.classes_) == 2 else gr.Column():  # a column for each class needs the full width
        outputs = [headline, bars, gr.HTML(working)]

    # Every edit predicts again, so that an old answer never stands beside new values.
    edits = [button.click, *(field.change for field in fields)]
    gr.on(
        edits, answer, fields, outputs, api_name="predict", show_progress="hidden", trigger_mode="always_last"
    )
    names = [f"Typical {(encoder.label_names or {}).get(each, each)}" for each in encoder.example_classes_]
    if examples:
        with top:  # examples with no recorded class show their values
            gr.Examples(examples, fields, example_labels=names or None)


def predict_row(model: Any, *values: Any) -> tuple[str, dict[str, float] | None, str]:
    """The verdict, the probabilities and the working, for the values of the form's fields."""
    encoder, notes = model[0], Notes()
    cells: dict[str, Any] = {column.name: _as_text(column, column.typical) for column in encoder.columns_}
    cells.update(zip(cells, (None if value == "" else value for value in values), strict=False))
    try:
        if any(isinstance(value, str) and len(value) > MAX_LETTERS for value in values):
            raise ValueError(f"A text can have up to {MAX_LETTERS:,} characters.")
        row = read_columns(encoder, pd.DataFrame([cells], dtype=object), ReadOptions(), notes)
        (prediction,), (shares,) = classify(model, row)
        explanation = explain(model, row, max_terms=10)
    except ValueError as error:
        ambiguous = isinstance(error, CellError) and error.ambiguous
        advice = " Leave out a thousands mark, or add a 0 to a fraction." if ambiguous else ""
        return pane(notes=[f"{error}{advice}"]), None, ""

    probabilities = dict(zip(map(str, model.classes_), shares.tolist(), strict=True))
    headline = {"prediction": prediction, "share": probabilities[str(prediction)]}
    tied = [label for label, share in probabilities.items() if np.isclose(share, shares.max(), 1e-9, 0)]
    if prediction != explanation.prediction:
        notes.append(f"The threshold decides: it is {model.threshold:g} for {model.positive}.")
    elif len(tied) > 1:
        headline["prediction"] = "a tie"
        notes.append(f"Nothing here favours {' or '.join(tied)}: they are equally likely.")
    text = f"How it came about. {scaling_note(model, explanation)}"
    working = pane(text=text, explanation=explanation, first=prediction)
    return pane(target=encoder.target, **headline, notes=notes), probabilities, working


def _field(column: Column, value: str) -> Any:
    """Every field takes text, which is read as a file's cells are.

    A browser's number field drops a decimal comma, and changes its value when the page is scrolled.
    """
    if column.kind == "number":
        return gr.Textbox(value, label=column.name, max_lines=1, min_width=150)
    if column.kind == "category":
        choices = [(category or TableEncoder.BLANK, category) for category in column.categories]
        return gr.Dropdown(choices, value=value, label=column.name, allow_custom_value=True, min_width=150)
    return gr.Textbox(value, label=column.name, max_lines=12, min_width=320)


def _as_text(column: Column, value: Any) -> str:
    """A starting value, without digits that are small beside the column's spread."""
    if column.kind != "number":
        return str(value)
    digits = 3 - int(f"{column.scale:e}".split("e")[1])
    return column.format.write(round(value, max(digits, 0)) if column.low < column.high else value)


def add_upload(model: Any) -> None:
    """A place to drop a file, which is read as by `tinygraph predict`."""
    gr.Markdown("## Predict a whole file")
    path = gr.State()  # Gradio fails on a File whose upload has expired, before we could say why
    with gr.Row():
        with gr.Column(scale=5):
            upload = gr.File(label=_ACCEPTED, height=160, elem_classes="upload")
            gr.HTML(pane(notes=[_REFUSED]), elem_classes="refusal")  # style.css shows it when it is true
            panel = gr.Accordion("Options for this file", open=False, visible=False)
            with panel, gr.Row(elem_classes="file-options"):
                options = [gr.Textbox("", label=f"--{name}", max_lines=1, min_width=110) for name in _SINGLE]
                options += [gr.Textbox("", label=f"--{name}, one per line", lines=2) for name in _REPEATED]
        with gr.Column(scale=6):
            download = gr.File(label="Predictions", interactive=False, elem_classes="download")
            outputs = [download, gr.HTML(js_on_load=render("scroll_into_view.js"))]

    def start_afresh(file: str | None) -> list[Any]:
        """One file's options would misread the next."""
        return [*predict_file(model, file), file, gr.Accordion(visible=bool(file)), *[""] * len(options)]

    def apply_options(file: str | None, *texts: str) -> Any:
        """Clearing a file empties its options. A late answer to that must not wipe out the next file's."""
        return predict_file(model, file, *texts) if file else gr.skip()

    in_turn: dict[str, Any] = {"concurrency_id": "files", "trigger_mode": "always_last"}
    upload.change(start_afresh, upload, [*outputs, path, panel, *options], api_name="predict_file", **in_turn)
    changes = [option.change for option in options]
    gr.on(changes, apply_options, [path, *options], outputs, api_visibility="undocumented", **in_turn)


def predict_file(model: Any, upload: str | None, *texts: str) -> tuple[str | None, str]:
    """The path of the predictions, and a preview or what is wrong with the file."""
    if upload is None:
        return None, ""
    if not Path(upload).is_file():
        return None, pane(notes=["The upload has expired and was deleted. Upload it again."])
    pairs = zip(_SINGLE + _REPEATED, texts, strict=False)
    given: dict[str, Any] = {name: text for name, text in pairs if text}
    missing, keep = (list(filter(None, given.pop(name, "").splitlines())) for name in _REPEATED)
    try:
        options = ReadOptions(**given, missing=missing)
        predictions, notes = predicting.predict_file(model, Path(upload), options, keep)
    except ValueError as error:
        return None, pane(notes=[error])
    # Beside the upload, Gradio serves the result without a second copy, and deletes it in time.
    result = Path(tempfile.mkdtemp(dir=Path(upload).parent)) / "predictions.csv"
    result.write_text(predicting.to_csv(predictions), encoding="utf-8-sig")  # Excel needs the BOM for accents
    text = "Predicted 1 row." if len(predictions) == 1 else f"Predicted {len(predictions):,} rows."
    preview = predictions.head(_PREVIEW_ROWS).round(4)
    return str(result), pane(text=text, notes=notes, preview=preview)


def add_training(models: Mapping[str, Any]) -> None:
    """The graphs, and a slider that retrains the cancer model."""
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
