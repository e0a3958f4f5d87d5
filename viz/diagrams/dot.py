"""An arrangement as DOT text. A box's id is n3, and an arrow's is f3 going forward and b3 coming back."""

from collections import defaultdict
from typing import Any

import graphviz

from tinygraph.common.blocks import BlockCall

from .arrangement import Arrangement
from .boxes import Arrow, Box
from .labels import Row, font, table
from .picture import FAULT, GRADIENT, INK, LOOKS, Picture

FONT = "DejaVu Sans,Verdana,sans-serif"  # the two are about equally wide, so text fits with either


def dot_source(arrangement: Arrangement, with_headline: bool = True) -> str:
    picture, rows = arrangement.picture, arrangement.rows
    if any(picture.arrow_rows.values()):
        gap = "0.25"
    elif arrangement.direction in ("LR", "RL") and picture.style.opened:
        gap = "0.7"  # for the frames
    else:
        gap = "0.45"
    has_room = not picture.style.detail and arrangement.scale() == 1
    dot = graphviz.Digraph(node_attr={"shape": "box", "margin": "0.1,0.03", "fontname": FONT})
    dot.attr(rankdir=arrangement.direction, nodesep="0.5" if has_room else "0.3", ranksep=gap)
    dot.attr(pad="0.15", fontname=FONT, remincross="false")  # which would shuffle a time line in a frame
    dot.attr("edge", fontname=FONT, color=INK, arrowsize="0.8", penwidth="1.2")
    numbers = sorted(set(rows.values())) if rows else [0]
    for row in numbers:
        boxes = [box for box in picture.boxes.all if not rows or rows[box] == row]
        _add_boxes(dot, picture, boxes, 0, f"cluster_{row}")
        if rows:
            _anchor_row(dot, row, [box for box in boxes if arrangement.ranks[box] == 1])
    for arrow in picture.boxes.arrows:
        _add_arrow(dot, arrangement, arrow)
    dot.attr(label=_caption(arrangement, with_headline))  # last, or the clusters would inherit it
    return str(dot.source)


def _add_boxes(dot: Any, picture: Picture, boxes: list[Box], depth: int, name: str) -> None:
    """The boxes that are `depth` open blocks deep, and a cluster for each block among the others."""
    blocks: dict[BlockCall, list[Box]] = defaultdict(list)
    for box in boxes:
        if len(box.inside) > depth and not picture.style.blank:  # frames would waste half of the paper
            blocks[box.inside[depth]].append(box)
            continue
        look = LOOKS[picture.role(box)]
        look = look._replace(color=FAULT, penwidth="3.5") if picture.faulty_steps(box) else look
        dot.node(box.id, table(picture.box_rows[box]), id=box.id, **look._asdict())
    for at, (block, members) in enumerate(blocks.items()):
        with dot.subgraph(name=f"{name}_{at}") as cluster:
            title = table([Row(picture.block_title(block), 16, INK, bold=True)])
            look = LOOKS["block"]
            cluster.attr(
                label=title, labeljust="l", style="filled", color=look.color, fillcolor=look.fillcolor
            )
            _add_boxes(cluster, picture, members, depth + 1, f"{name}_{at}")


def _anchor_row(dot: Any, row: int, firsts: list[Box]) -> None:
    """Tie the row to an unseen point below the last row's, since edges within a rank keep their order."""
    dot.node(f"row{row}", shape="point", style="invis")
    if row:
        dot.edge(f"row{row - 1}", f"row{row}", style="invis", minlen="0")
    for box in firsts:
        dot.edge(f"row{row}", box.id, style="invis")


def _add_arrow(dot: Any, arrangement: Arrangement, arrow: Arrow) -> None:
    """Both passes' edges join the boxes in the same order, so the backward one moves no box."""
    picture, ends = arrangement.picture, [arrow.start.id, arrow.end.id]
    forward, backward, shared = "forward", "back", {}
    ranks, rows, is_leaf = arrangement.ranks, arrangement.rows, not arrow.start.steps[0].formula
    span = ranks[arrow.end] - ranks[arrow.start]
    weight = 1 if is_leaf else 20  # the ops line up, and the leaves make way
    if arrangement.is_pinned:
        shared["minlen"] = str(abs(span))
        if abs(span) > 1 or (rows and rows[arrow.start] != rows[arrow.end]):
            weight = 1
        if span < 0:
            ends, forward, backward = ends[::-1], backward, forward
    (source, user), *_ = arrow.uses
    has_twin = picture.style.detail and user.sources.count(source) > 1  # twins would run through other labels
    dot.edge(*ends, " " if has_twin else None, id=f"f{arrow.id}", dir=forward, weight=str(weight), **shared)
    if picture.with_gradients and arrow.paths:
        label = table(rule) if (rule := picture.arrow_rows[arrow]) else None
        dot.edge(*ends, label, id=f"b{arrow.id}", dir=backward, style="dashed", color=GRADIENT, **shared)


def _caption(arrangement: Arrangement, with_headline: bool) -> str:
    """The headline and the key, on fewer lines under a wide picture."""
    picture, cells = arrangement.picture, []
    headline = picture.headline() if with_headline else []
    notes = picture.notes()
    for role in picture.roles():
        look = LOOKS[role]
        name = "output" if role == "loss" and picture.derivation.output.node.shape else role
        outline = f'color="{look.color}" border="{round(float(look.penwidth))}"'
        outline += ' style="rounded"' if "rounded" in look.style else ""
        cells.append(f'<td bgcolor="{look.fillcolor}" {outline}>{font(Row(f" {name} ", 12, INK))}</td>')
    if arrangement.size()[0] > 900:
        cells.append(f"<td>{font(Row('  ' + '; '.join(notes), 12, GRADIENT))}</td>")
        headline, notes = ["       ".join(headline)] if headline else [], []
    rows = [
        Row("", 12, INK),
        *(Row(line, 18, INK) for line in headline),
        *(Row(x, 12, GRADIENT) for x in notes),
    ]
    key = f'<table border="0" cellspacing="4" cellpadding="3"><tr>{"".join(cells)}</tr></table>'
    return table(rows, f"<td>{key}</td>")
