"""A MkDocs hook: each lesson is run as a notebook, and its page shows the outputs.

The stock notebook plug-in loads MathJax from the network, and leaves links to .md files as they are.
"""

import base64
import html
import re
import tempfile
from pathlib import PurePosixPath

import jupytext
import nbformat
from mkdocs.structure.files import File
from nbclient import NotebookClient

# What a lesson quotes right below an example, for those who read it as plain Markdown.
QUOTED = re.compile(r"\A(```text\n.*?\n```|!\[(?P<alt>[^\]]*)\]\([^)]+\))\s*", re.DOTALL)


def on_files(files, config):
    for lesson in files.documentation_pages():
        if lesson.content_string.startswith("---\njupyter:"):
            path, notebook = PurePosixPath(lesson.src_uri), run(lesson.content_string)
            file, source = f"{path.stem}.ipynb", nbformat.writes(notebook).encode()
            attachments = {file: source}
            parts = [
                as_markdown(cell, f"{path.stem}-{at}", attachments) for at, cell in enumerate(notebook.cells)
            ]
            # The link holds the notebook, since a browser shows a file on disk instead of downloading it.
            url = f"data:application/x-ipynb+json;base64,{base64.b64encode(source).decode()}"
            download = f'<p><a class=md-button download="{file}" href="{url}">Download as a notebook</a></p>'
            lesson.content_string = "\n\n".join(parts).replace("\n", f"\n\n{download}\n", 1)
            for name, content in attachments.items():
                uri = str(path.parent / name)
                if existing := files.get_file_from_path(uri):  # a notebook that a reader made beside it
                    files.remove(existing)
                files.append(File.generated(config, uri, content=content))


def run(markdown):
    """The executed notebook, with real outputs in place of the quoted ones."""
    notebook = jupytext.reads(markdown, "md")
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute(cwd=folder)
    for cell, below in zip(notebook.cells, notebook.cells[1:], strict=False):
        if cell.cell_type == "code" and (quoted := QUOTED.match(below.source)):
            cell.metadata.alt, below.source = quoted["alt"], below.source[quoted.end() :]
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]  # progress bars
    notebook.cells = [cell for cell in notebook.cells if cell.source]
    return notebook


def as_markdown(cell, name, attachments):
    if cell.cell_type != "code":
        return cell.source
    alt = cell.metadata.get("alt") or "The picture that this code draws"
    outputs = [as_html(output, name, alt, attachments) for output in cell.outputs]
    boxes = [f'<div class="output" data-search-exclude>\n{output}\n</div>' for output in outputs]
    return "\n\n".join([f"```python\n{cell.source}\n```", *boxes])


def as_html(output, name, alt, attachments):
    """A picture becomes a file, which a click opens at full size."""
    data = output.get("data") or {"text/plain": output.text}
    if "image/svg+xml" in data:
        attachments[file := f"{name}.svg"] = data["image/svg+xml"]
    elif "image/png" in data:
        attachments[file := f"{name}.png"] = base64.b64decode(data["image/png"])
    else:
        return data.get("text/html") or f"<pre>{html.escape(data['text/plain'].rstrip())}</pre>"
    width = output.metadata.get("image/png", {}).get("width", "")
    return f'<a href="{file}"><img src="{file}" alt="{html.escape(alt)}" width="{width}"></a>'
