"""An arrangement as DOT text. A box's id is n3, and an arrow's is f3 going forward and b3 coming back."""

from collections import defaultdict
from itertools import pairwise

from graphviz import Digraph

from tinygraph.common.blocks import BlockCall

from .arrangement import Arrangement
from .boxes import Arrow, Box
from .labels import FAULT, GRADIENT, INK, Text, cell, table
from .picture import LOOKS, Picture

_FONT = "DejaVu Sans,Verdana,sans-serif"  # the two are about equally wide, so text fits with either
_MARKS = {"⊙": "element by element", "𝟙": "all ones"}


def dot_source(arrangement: Arrangement, headline: list[str]) -> str:
    picture, direction, ranks, rows, is_pinned = arrangement
    has_room = not picture.detail and arrangement.scale() == 1
    gap = "0.7" if direction in ("LR", "RL") and picture.opened else "0.45"  # frames need more
    dot = Digraph(node_attr={"shape": "box", "margin": "0.1,0.03", "fontname": _FONT, "penwidth": "1.2"})
    dot.attr(rankdir=direction, nodesep="0.5" if has_room else "0.3", pad="0.15", fontname=_FONT)
    dot.attr(ranksep="0.25" if any(picture.arrow_labels.values()) else gap)
    dot.attr(remincross="false")  # which would shuffle a time line in a frame
    dot.attr("edge", fontname=_FONT, color=INK, arrowsize="0.8", penwidth="1.2")
    for row in sorted(set(rows.values())) or [0]:
        boxes = [box for box in ranks if rows.get(box, 0) == row]
        _add_boxes(dot, picture, boxes, 0, f"cluster_{row}")
        if rows:
            _anchor_row(dot, row, [box for box in boxes if ranks[box] == 1])
    for arrow in arrangement.arrows():
        _add_arrow(dot, arrangement, arrow)
    notes = picture.notes() + [f"{mark}: {text}" for mark, text in _MARKS.items() if mark in dot.source]
    if picture.blank and is_pinned:  # one page of several
        notes.append("arrows to other pages are left out")
        for above, below in pairwise(ranks):
            dot.edge(above.id, below.id, style="invis", weight="100")
    dot.attr(label=_caption(arrangement, headline, notes))  # last, or the clusters would inherit it
    return str(dot.source)


def _add_boxes(dot: Digraph, picture: Picture, boxes: list[Box], depth: int, name: str) -> None:
    """The boxes that are `depth` open blocks deep, and a cluster for each block among the others."""
    blocks: dict[BlockCall, list[Box]] = defaultdict(list)
    for box in boxes:
        if len(box.inside) > depth and not picture.blank:  # frames would waste half of the paper
            blocks[box.inside[depth]].append(box)
            continue
        alarm = {"color": FAULT, "penwidth": "3.5"} if picture.faulty_steps(box) else {}
        look = LOOKS[picture.role(box.steps[0], box.closed)] | alarm
        dot.node(box.id, table(picture.box_labels[box]), id=box.id, **look)
    for at, (block, members) in enumerate(blocks.items()):
        with dot.subgraph(name=f"{name}_{at}") as cluster:
            title = table([Text([picture.block_title(block)], 16, bold=True)])
            cluster.attr(label=title, labeljust="l", **LOOKS["block"] | {"penwidth": "1"})
            _add_boxes(cluster, picture, members, depth + 1, f"{name}_{at}")


def _anchor_row(dot: Digraph, row: int, firsts: list[Box]) -> None:
    """Tie the row to an unseen point below the last row's, since edges within a rank keep their order."""
    dot.node(f"row{row}", shape="point", style="invis")
    if row:
        dot.edge(f"row{row - 1}", f"row{row}", style="invis", minlen="0")
    for box in firsts:
        dot.edge(f"row{row}", box.id, style="invis")


def _add_arrow(dot: Digraph, arrangement: Arrangement, arrow: Arrow) -> None:
    """Both passes' edges join the boxes in the same order, so the backward one moves no box."""
    picture, _, ranks, rows, is_pinned = arrangement
    source, span = arrow.start.steps[0], ranks[arrow.end] - ranks[arrow.start]
    ends, forward, backward = [arrow.start.id, arrow.end.id], "forward", "back"
    if is_pinned and span < 0:
        ends, forward, backward = ends[::-1], backward, forward
    is_long = is_pinned and (abs(span) > 1 or rows.get(arrow.start) != rows.get(arrow.end))
    weight = "20" if source.formula and not is_long else "1"  # the ops line up, and the leaves make way
    minlen = str(abs(span)) if is_pinned else None
    has_twin = picture.detail and arrow.users[0].sources.count(source) > 1  # twins would cross other labels
    dot.edge(*ends, " " if has_twin else None, id=f"f{arrow.id}", dir=forward, weight=weight, minlen=minlen)
    if picture.with_gradients and arrow.paths:
        label = table(rule) if (rule := picture.arrow_labels[arrow]) else None
        dot.edge(*ends, label, id=f"b{arrow.id}", dir=backward, style="dashed", color=GRADIENT, minlen=minlen)


def _caption(arrangement: Arrangement, headline: list[str], notes: list[str]) -> str:
    """The headline and the key, on fewer lines under a wide picture."""
    picture, cells = arrangement.picture, []
    roles = {picture.role(box.steps[0], box.closed) for box in arrangement.ranks}
    roles |= {picture.role(leaf) for box in arrangement.ranks for leaf in box.tabs}
    for role in (role for role in LOOKS if role in roles):
        look = LOOKS[role]
        name = "output" if role == "loss" and picture.derivation.output.node.shape else role
        border = 2 if "penwidth" in look else 1
        frame = f' bgcolor="{look["fillcolor"]}" color="{look["color"]}" border="{border}"'
        frame += ' style="rounded"' if "rounded" in look["style"] else ""
        cells.append(cell(f" {name} ", 12, attributes=frame))
    if arrangement.size()[0] > 900:
        cells.append(cell("  " + "; ".join(notes), 12, GRADIENT))
        headline, notes = ["       ".join(headline)] if headline else [], []
    key = f'<td><table border="0" cellspacing="4" cellpadding="3"><tr>{"".join(cells)}</tr></table></td>'
    return table([Text([""], 12), Text(headline, 18), Text(notes, 12, GRADIENT)], key)
