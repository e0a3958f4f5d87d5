"""Fits a picture to a 16:9 slide or to paper. Sizes are estimated, so the DOT text needs no Graphviz."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tinygraph import Parameter
from tinygraph.formulas import Derivation, kinds

from .boxes import Box, Boxes
from .labels import extent
from .picture import Picture, Style
from .summaries import Numbers

_SLIDE = (1400, 690)  # points, less the caption. On a 1920 × 1080 screen, 14 pt is then 19 px
A4 = (595, 842)  # points
_WIDEST = 1600  # a detailed picture runs left to right up to this width
_SMALLEST_DETAIL = 0.7  # the scale on a slide below which an overview is drawn
_FEW_OPS = 7  # these are always drawn in detail
_LINE_LENGTHS = (30, 20, 14, 9)  # tried for an overview
_MAX_ROWS = 8
_GAP = 34


class Arrangement(NamedTuple):
    picture: Picture
    direction: str
    ranks: dict[Box, int]
    """Each box's place along the direction."""
    rows: dict[Box, int] | None = None
    """For a chain that wraps as text does, each box's row."""
    is_pinned: bool = False
    """Whether Graphviz must keep these ranks, even where an arrow then runs across or back."""

    def size(self) -> tuple[float, float]:
        is_across = self.direction in ("LR", "RL")
        depth: dict[int, float] = defaultdict(float)
        gaps: dict[int, float] = defaultdict(float)
        breadth: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for box, rank in self.ranks.items():
            width, height = extent(self.picture.box_rows[box])
            along, aside = (width, height) if is_across else (height, width)
            depth[rank] = max(depth[rank], along)
            breadth[self.rows[box] if self.rows else 0][rank] += aside + _GAP
        for arrow, rows in self.picture.arrow_rows.items():
            rank = self.ranks[arrow.end]
            width, height = extent(rows)
            gaps[rank] = max(gaps[rank], width if is_across else height)
        between_ranks = _GAP + 16 if is_across else _GAP
        length = sum(depth.values()) + sum(gaps.values()) + len(depth) * between_ranks
        thickness = sum(max(row.values()) for row in breadth.values()) + _GAP * (len(breadth) - 1)
        return (length, thickness) if is_across else (thickness, length)

    def scale(self) -> float:
        """How much it must shrink to fit a slide or, as a worksheet, a page that may be turned."""
        room, size = (A4, sorted(self.size())) if self.picture.style.blank else (_SLIDE, list(self.size()))
        return min(1, room[0] / size[0], room[1] / size[1])

    def score(self) -> float:
        """Large text matters most. Formulas that give way, and arrows between rows, cost a little."""
        rows = self.rows or {}
        returns = sum(rows.get(arrow.start) != rows.get(arrow.end) for arrow in self.picture.boxes.arrows)
        return self.scale() * 0.96 ** (returns + _LINE_LENGTHS.index(self.picture.style.longest))


def arrange(
    derivation: Derivation, numbers: Numbers | None, style: Style, direction: str | None, detail: bool | None
) -> Arrangement:
    """Every rule if that is legible on a slide, or else the best overview."""
    if detail is not False:
        picture = Picture(derivation, numbers, style)
        across, down = (Arrangement(picture, each, layers(picture.boxes)) for each in ("LR", "TB"))
        best = across if across.size()[0] <= _WIDEST else down
        if style.blank:
            best = max(across, down, key=Arrangement.scale)
        best = best._replace(direction=direction or best.direction)
        is_small = sum(bool(step.formula) for step in derivation.steps) <= _FEW_OPS
        has_closed = any(box.closed for box in picture.boxes.all)
        if detail or (not has_closed and (is_small or best.scale() >= _SMALLEST_DETAIL)):
            return best
    pictures = (Picture(derivation, numbers, style._replace(detail=False, longest=x)) for x in _LINE_LENGTHS)
    return max((each for x in pictures for each in _overviews(x, direction)), key=Arrangement.score)


def _overviews(picture: Picture, direction: str | None) -> Iterator[Arrangement]:
    """The ways to arrange it, with the plainest first."""
    boxes = picture.boxes
    ranks = layers(boxes)
    if direction:
        yield Arrangement(picture, direction, ranks)
    elif lines := _time_lines(boxes):
        yield _in_time_lines(picture, ranks, lines)
    else:
        yield Arrangement(picture, "LR", ranks)
        for count in range(2, min(_MAX_ROWS, max(ranks.values()) // 3) + 1):
            yield _in_rows(picture, ranks, count)


def _in_rows(picture: Picture, layer_of: dict[Box, int], count: int) -> Arrangement:
    """Up to `count` rows of about equal length, which end between blocks, where few arrows pass."""
    arrows = picture.boxes.arrows
    # A box that no arrow enters is in its first user's row. Rank 0 is kept for that.
    entered = {arrow.end for arrow in arrows}
    place = {box: layer if box in entered else layer + 1 for box, layer in layer_of.items()}
    passing = Counter(at for arrow in arrows for at in range(place[arrow.start] + 1, place[arrow.end] + 1))
    last = max(place.values())
    allowed = set(range(1, last + 1))
    for call in {box.inside[0] for box in place if box.inside}:
        taken = [at for box, at in place.items() if call in box.inside]
        allowed -= set(range(min(taken) + 1, max(taken) + 1))
    evens = (1 + last * row / count for row in range(1, count))
    starts = sorted({1, *(min(allowed, key=lambda at: passing[at] + abs(at - even) / 2) for even in evens)})
    rows = {box: max(0, bisect_right(starts, at) - 1) for box, at in place.items()}
    ranks = {box: layer - starts[rows[box]] + 1 for box, layer in layer_of.items()}
    return Arrangement(picture, "LR", ranks, rows, is_pinned=True)


def _in_time_lines(picture: Picture, layer_of: dict[Box, int], lines: list[list[Box]]) -> Arrangement:
    """Each line runs across the page. If its first cell is open, that stands above its start."""
    arrows = picture.boxes.arrows
    ranks = layers(picture.boxes, lines)
    taken = {ranks[line[0]] for line in lines}
    for arrow in arrows:  # a first state comes from the other side, so as to split no line
        if not arrow.start.steps[0].formula and ranks[arrow.start] in taken:
            ranks[arrow.start] += 2
    open_cells = [[box for box in line if len(box.inside) > len(line[0].inside)] for line in lines]
    if any(open_cells):
        ranks = {box: -rank for box, rank in ranks.items()}  # the outputs go up, into the room beside it
    for opened in filter(None, open_cells):
        others = {arrow.end for arrow in arrows} | {x.start for x in arrows if x.end not in opened}
        last = max(layer_of[box] for box in opened)
        for box in (*opened, *(ranks.keys() - others)):  # with the inputs that are its alone
            ranks[box] = -max(taken) - 1 - (last - layer_of[box])
    return Arrangement(picture, "TB", ranks, is_pinned=True)


def _time_lines(boxes: Boxes) -> list[list[Box]]:
    """The chains of boxes that do the same with the same weights, as an unrolled network's cells do."""

    def cell_key(box: Box) -> tuple[str, frozenset[object]]:
        weights = frozenset(leaf for leaf in box.tabs if isinstance(leaf.node, Parameter))
        return box.closed.function_name if box.closed else kinds(box.steps[0]), weights

    lines: dict[tuple[str, object], dict[Box, None]] = defaultdict(dict)
    for arrow in boxes.arrows:
        key = cell_key(arrow.start)
        if key[1] and key == cell_key(arrow.end):
            lines[key] |= {arrow.start: None, arrow.end: None}
    for (name, _), line in lines.items():  # an open cell that leads into a line belongs to it
        before = {call for arrow in boxes.arrows if arrow.end in line for call in arrow.start.inside}
        cell = {call for call in before if call.function_name == name}
        line |= {box: None for box in boxes.all if cell.intersection(box.inside)}
    return [list(line) for line in lines.values() if len(line) > 2]


def layers(boxes: Boxes, lines: Sequence[list[Box]] = ()) -> dict[Box, int]:
    """Roughly the rank that Graphviz will give each box, if the boxes of each line share one."""
    first = {box: box for box in boxes.all} | {box: line[0] for line in lines for box in line}
    links = [(first[arrow.start], first[arrow.end]) for arrow in boxes.arrows]
    links = list(dict.fromkeys((start, end) for start, end in links if start is not end))
    found = dict.fromkeys(boxes.all, 0)
    for _ in range(3):  # the arrows are in order, except that a block's later inputs may move it
        for start, end in links:
            found[end] = max(found[end], found[start] + 1)
    # What depends on nothing that others use, as a leaf does, stands just before its first user.
    uses, tied = Counter(start for start, _ in links), set()
    for start, end in links:
        if start in tied or uses[start] > 1:
            tied.add(end)
    latest: dict[Box, int] = {}
    for start, end in sorted(links, key=lambda link: -found[link[0]]):
        if start not in tied:
            found[start] = latest[start] = min(found[end] - 1, latest.get(start, found[end]))
    return {box: found[first[box]] for box in boxes.all}
