"""A form with a field for each of a model's columns, and beside it the prediction and its working."""

from functools import partial
from typing import Any

import gradio as gr
import numpy as np
import pandas as pd

from tinygraph.models import Column, TableEncoder, explain
from tinygraph.models.features.cells import CellError

from ..dataset.reading import read_columns
from ..learning.evaluation import classify
from ..notes import Notes
from ..options import ReadOptions
from ..reports.pages import pane
from ..reports.text import scaling_note

MAX_FIELDS = 200
MAX_LETTERS = 100_000


def add_form(model: Any) -> None:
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
    if examples:
        with top:
            gr.Examples(examples, fields, example_labels=_example_names(encoder))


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


def _example_names(encoder: TableEncoder) -> list[str] | None:
    """Their classes. Examples with no recorded class show their one text, or else a number."""
    if encoder.example_classes_:
        return [f"Typical {(encoder.label_names or {}).get(each, each)}" for each in encoder.example_classes_]
    numbered = [f"Example {number + 1}" for number in range(len(encoder.examples_))]
    return numbered if len(encoder.columns_) > 1 else None
