"""Predicting every row of an uploaded file, as `tinygraph predict` does."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from ..arguments import read_options
from ..learning.predicting import predict_table, read_for, to_csv
from ..reports.pages import render

MAX_MEGABYTES = 20
_PREVIEW_ROWS = 10
_FLAGS = ("--sep", "--decimal", "--header", "--encoding", "--sheet")


def add_upload(model: Any) -> None:
    gr.Markdown("## Predict a whole file")
    with gr.Row():
        with gr.Column(scale=5):
            upload = gr.File(label=f"CSV, TSV or xlsx, up to {MAX_MEGABYTES} MB", height=160)
            with gr.Accordion("If a message asks how to read it", open=False), gr.Row():
                flags = [gr.Textbox(label=flag, max_lines=1, min_width=90) for flag in _FLAGS]
        with gr.Column(scale=6):
            outputs = [gr.File(label="Predictions", interactive=False, height=80), gr.HTML()]
    changes = [upload.change, *(flag.submit for flag in flags)]
    gr.on(changes, partial(predict_file, model), [upload, *flags], outputs, api_name="predict_file")


def predict_file(model: Any, upload: str | None, *flags: str | None) -> tuple[str | None, str]:
    """The path of the predictions, and a preview or what is wrong with the file."""
    if upload is None:
        return None, ""
    try:
        table = read_for(model, Path(upload), read_options(*(flag or None for flag in flags)))
        predictions = predict_table(model, table)
    except ValueError as error:
        return None, render("pane.html", notes=[error])
    # Beside the upload, Gradio serves the result without a second copy, and deletes it in time.
    result = Path(tempfile.mkdtemp(dir=Path(upload).parent)) / "predictions.csv"
    result.write_text(to_csv(predictions), encoding="utf-8-sig")  # Excel needs the BOM to read accents
    preview = predictions.head(_PREVIEW_ROWS).astype({"prediction": str}).round(4)
    text = f"Predicted {len(predictions):,} row{'s' * (len(predictions) > 1)}, starting with:"
    return str(result), render("pane.html", text=text, notes=table.notes, preview=preview)
