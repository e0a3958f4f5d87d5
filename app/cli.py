"""The `tinygraph` command. Each command imports what it needs as it runs, so that --help answers at once."""

import atexit
import gc
import io
import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from tinygraph.common.files import replacing

from .options import File, Json, Model, Overrides, ReadOptions, Seed, Target, TrainOptions, grouped, option

app = typer.Typer(
    help="Train, explain and serve a model from a spreadsheet, or check your own gradient rules.",
    rich_markup_mode=None,  # Rich's help pages take longer to import than all the rest
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command()
def demo(
    out: Annotated[Path, option("DIR", "Where to write the diagram and the report.")] = Path("demo"),
) -> None:
    """Train the cancer and spam examples, and draw the graph."""
    from .demo import run_demo

    run_demo(out)


@app.command()
@grouped
def train(
    file: File,
    target: Target,
    out: Annotated[Path | None, option("MODEL", "Save the model, with its preprocessing, here.")] = None,
    report: Annotated[Path | None, option("HTML", "Write a page with the plots here.")] = None,
    *,
    settings: TrainOptions,
    as_json: Json = False,
    overrides: Overrides,
    options: ReadOptions,
) -> None:
    """Train a model on a table, and say how well it does."""
    from .terminal import progress, say

    _check_outputs([out, report], [file, settings.test])
    with progress("Reading", steps=4) as step, ExitStack() as drafts:
        from tinygraph.models import save

        from . import dataset
        from .learning import training
        from .reports import text

        data = dataset.load_dataset(file, target, options, overrides)
        result = training.train(data, options=options, step=step, **vars(settings))
        step("Writing")
        if report:  # it takes its place last, so that a failure leaves both files as they were
            from .reports.pages import report_page

            drafts.enter_context(replacing(report)).write_text(report_page(result), encoding="utf-8")
        if out:
            save(result.pipeline, out)
    if as_json:
        print(json.dumps(result.summary()))
        return
    text.print_result(result)
    say()
    say(f"Saved the model as {out}" if out else "The model was not saved; --out MODEL keeps it.")
    if report:
        say(f"Wrote the report to {report}")


@app.command()
@grouped
def predict(
    model: Model,
    file: File,
    out: Annotated[Path | None, option("CSV", "Write here instead of to standard output.")] = None,
    keep: Annotated[list[str] | None, option("COLUMNS", "Copy these, such as an id, to the output.")] = None,
    *,
    options: ReadOptions,
) -> None:
    """Write a prediction and the probabilities for each row, as CSV."""
    from .learning import adapting, predicting
    from .terminal import print_notes

    _check_outputs([out], [model, file])
    predictions, notes = predicting.predict_file(adapting.load_model(model), file, options, keep or ())
    content = predicting.to_csv(predictions)
    print_notes(notes, stderr=True)
    if out:
        with replacing(out) as draft:  # Excel needs the BOM to read accents
            draft.write_text(content, encoding="utf-8" if content.isascii() else "utf-8-sig")
    else:
        typer.echo(content.encode(), nl=False)


@app.command()
@grouped
def compare(
    file: File,
    target: Target,
    overrides: Overrides,
    options: ReadOptions,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Cross-validate every model that suits a table."""
    from . import dataset, terminal
    from .learning import catalog, evaluation, training
    from .reports import text

    with terminal.progress("Reading", steps=1 + len(catalog.CATALOG)) as step:
        data = dataset.load_dataset(file, target, options, overrides)
        comparison = training.compare(data, seed, step)
    if as_json:
        print(json.dumps(vars(comparison), default=evaluation.records))
    else:
        text.print_comparison(data, comparison)


@app.command()
@grouped
def explain(
    model: Model,
    file: File,
    options: ReadOptions,
    row: Annotated[int, option("N", "The row to explain, from 1, not counting the header.")] = 1,
) -> None:
    """Work through the prediction for one row."""
    from .learning import adapting, predicting
    from .reports import text

    pipeline = adapting.load_model(model)
    text.print_explanation(pipeline, row, *predicting.read_row(pipeline, file, options, row))


@app.command()
def check(
    files: Annotated[list[str], typer.Argument(metavar="MODULE_OR_FILE...", help="These are run.")],
    reference: Annotated[
        str | None, option("SOLUTION", "Hold each file's ops to this one's classes of the same name.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Require a rule for every input that isn't an index.")
    ] = False,
    timeout: Annotated[int, option("SECONDS", "The wait for one import or one call.", min=1, max=86400)] = 30,
    as_json: Json = False,
) -> None:
    """Check the backward rules of every op in modules or files, or mark them against a solution."""
    from .check import check_ops

    if not check_ops(*files, reference=reference, strict=strict, as_json=as_json, timeout=timeout):
        raise typer.Exit(1)


@app.command()
def serve(
    model: Annotated[Path | None, typer.Argument(metavar="[MODEL]", help="A file that train saved.")] = None,
    export_space: Annotated[Path | None, option("DIR", "Write a Hugging Face Space here instead.")] = None,
    port: Annotated[int | None, option("N", "The port to use.", min=1, max=65535)] = None,
) -> None:
    """Start a local web app for a model, or for the examples."""
    from . import web

    if export_space:
        web.export_space(model, export_space)
    else:
        web.serve_models(web.load_models([model]) if model else web.example_models(), port=port)


def main() -> None:
    """Run a command. A user's mistake ends in one message, not a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that lacks some letters
    # Importing scikit-learn makes many lasting objects. Searching them for garbage, again and again and then
    # at exit, would take a sixth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="tinygraph")
    except (ValueError, OSError, ImportError, MemoryError) as error:
        from .terminal import plain, say

        message = str(error).replace("\n", " ").strip() or "There is not enough memory."
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}."
        say(plain("Error: ", "bold red"), message, stderr=True)
        sys.exit(1)


def _check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Refuse, before any work is done, to write over another file of the same command or into no folder."""
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, outputs):
        is_link = path.exists() and any(other.exists() and path.samefile(other) for other in taken)
        if is_link or path.resolve() in taken:
            raise ValueError(f"This command already uses {path}. Give the output another name.")
        if path.is_dir():
            raise ValueError(f"Can't write {path}: it is a folder.")
        if not path.resolve().parent.is_dir():
            raise ValueError(f"Can't write {path}: no such folder.")
        taken.append(path.resolve())
