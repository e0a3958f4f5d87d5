"""A form with a field for each of a model's columns, and beside it the prediction and its working."""

from functools import partial
from typing import Any

import gradio as gr
import pandas as pd

from tinygraph.models import Column, TableEncoder, explain

from ..learning.evaluation import classify
from ..reports.pages import render
from ..reports.printing import scaling_note

MAX_FIELDS = 200
MAX_LETTERS = 100_000


def add_form(model: Any) -> None:
    encoder = model[0]
    columns = encoder.columns_[:MAX_FIELDS]
    examples = [[_shown(column, row[column.name]) for column in columns] for row in encoder.examples_]
    # A typical text is an empty one, which would show nothing.
    start = [
        examples[0][at] if column.kind == "text" and examples else _shown(column, column.typical)
        for at, column in enumerate(columns)
    ]
    answer = partial(predict_row, model)
    verdict, probabilities, working = answer(*start)

    with gr.Row():
        with gr.Column(scale=5):
            top = gr.Column()  # the examples go above the fields, but need them to exist
            with gr.Row():
                fields = [_field(column, value) for column, value in zip(columns, start, strict=True)]
            if others := len(encoder.columns_) - len(columns):
                gr.Markdown(
                    f"The other {others:,} columns keep their typical values. A file can set them all."
                )
        with gr.Column(scale=6):
            button = gr.Button("Predict", variant="primary")
            outputs = [
                gr.HTML(verdict),
                gr.Label(probabilities, label="Probabilities", num_top_classes=10, show_heading=False),
                gr.HTML(working),
            ]
    # Every edit predicts again, so that an old answer never stands beside new values.
    # A Textbox's `input` misses text that arrives without a key press.
    edits = [button.click, *(each.change if isinstance(each, gr.Textbox) else each.input for each in fields)]
    gr.on(
        edits, answer, fields, outputs, api_name="predict", show_progress="hidden", trigger_mode="always_last"
    )
    if examples:
        labels = [f"Typical {label}" for label in model.predict(pd.DataFrame(encoder.examples_))]
        with top:
            chooser = gr.Examples(examples, fields, example_labels=labels if len(columns) > 1 else None)
        chooser.load_input_event.then(answer, fields, outputs, api_visibility="undocumented")


def predict_row(model: Any, *values: Any) -> tuple[str, dict[str, float] | None, str]:
    """The verdict, the probabilities and the working, for the values of the form's fields."""
    encoder = model[0]
    cells = {column.name: column.typical for column in encoder.columns_}
    row = pd.DataFrame([cells | dict(zip(cells, values, strict=False))])
    try:
        if any(isinstance(value, str) and len(value) > MAX_LETTERS for value in values):
            raise ValueError(f"A text can have up to {MAX_LETTERS:,} characters.")
        (prediction,), (shares,) = classify(model, row)
        explanation = explain(model, row, max_terms=10)
    except ValueError as error:
        return render("pane.html", notes=[error]), None, ""
    notes = []
    if prediction != explanation.prediction:
        notes.append(f"The threshold decides: it is {model.threshold:g} for {model.positive}.")
    return (
        render("pane.html", target=encoder.target, prediction=prediction, notes=notes),
        dict(zip(map(str, model.classes_), shares.tolist(), strict=True)),
        render("pane.html", text=f"How it came about. {scaling_note(model)}", explanation=explanation),
    )


def _field(column: Column, value: Any) -> Any:
    if column.kind == "number":
        return gr.Number(value, label=column.name, step="any", min_width=150)  # type: ignore[arg-type]
    if column.kind == "category":
        choices = [(category or TableEncoder.BLANK, category) for category in column.categories]
        return gr.Dropdown(choices, value=value, label=column.name, min_width=150)
    return gr.Textbox(value, label=column.name, max_lines=12, min_width=320)


def _shown(column: Column, value: Any) -> Any:
    """A starting value, without digits that are small beside the column's spread."""
    if column.kind != "number":
        return value
    return round(value, 3 - int(f"{column.scale:e}".split("e")[1])) if column.scale < 1000 else round(value)
