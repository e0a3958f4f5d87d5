"""Predicting every row of an uploaded file, as `tinygraph predict` does."""

import tempfile
from pathlib import Path
from typing import Any

import gradio as gr

from ..learning import predicting
from ..options import ReadOptions
from ..reports.pages import pane

MAX_MEGABYTES = 20
_ACCEPTED = f"CSV, TSV or xlsx, up to {MAX_MEGABYTES} MB"
_REFUSED = f"That file is too large, or its upload failed. The limit is {MAX_MEGABYTES} MB."
_PREVIEW_ROWS = 10
_SINGLE = ("sep", "decimal", "header", "encoding", "sheet")  # options that take one value
_REPEATED = ("missing", "keep")
# The options appear above the outcome a moment later, and push it down. So it follows the page for a while.
_SCROLL_INTO_VIEW = """watch("value", () => {
    const observer = new ResizeObserver(() => {
        const isTyping = document.activeElement.closest(".file-options");
        if (!isTyping) element.querySelector("p")?.scrollIntoView({block: "nearest"});
    });
    [element, element.closest(".row")].forEach((each) => observer.observe(each));
    setTimeout(() => observer.disconnect(), 2000);
})"""


def add_upload(model: Any) -> None:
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
            outputs = [download, gr.HTML(js_on_load=_SCROLL_INTO_VIEW)]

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
