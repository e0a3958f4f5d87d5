"""Fits a picture to a 16:9 slide. Sizes are estimated, so the DOT text needs no Graphviz."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tinygraph import Parameter
from tinygraph.formulas import Derivation, kinds

from .boxes import Box, Boxes
from .labels import extent
from .picture import Picture, Style
from .summaries import Numbers

_SLIDE = (1400, 690)  # points, less the caption. On a 1920 × 1080 screen, 14 pt is then 19 px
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
    time_lines: tuple[list[Box], ...] = ()
    """Chains that run across the direction."""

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
        """How much it must shrink to fit a slide."""
        return min(1, *(room / size for room, size in zip(_SLIDE, self.size(), strict=True)))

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
        best = best._replace(direction=direction or best.direction)
        is_small = sum(bool(step.formula) for step in derivation.steps) <= _FEW_OPS
        has_closed = any(box.closed for box in picture.boxes.all)
        if detail or style.blank or (not has_closed and (is_small or best.scale() >= _SMALLEST_DETAIL)):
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
        yield Arrangement(picture, "TB", layers(boxes, lines), time_lines=lines)
    else:
        yield Arrangement(picture, "LR", ranks)
        for count in range(2, min(_MAX_ROWS, max(ranks.values()) // 3) + 1):
            yield _in_rows(picture, ranks, count)


def _in_rows(picture: Picture, layer_of: dict[Box, int], count: int) -> Arrangement:
    """`count` rows of about equal length, which end where few arrows pass."""
    # A leaf is in its first user's row. Rank 0 is kept for that.
    place = {box: layer if box.steps[0].formula else layer + 1 for box, layer in layer_of.items()}
    cost: Counter[int] = Counter()
    for arrow in picture.boxes.arrows:
        splits_a_block = bool(arrow.start.inside) and arrow.start.inside[:1] == arrow.end.inside[:1]
        for layer in range(place[arrow.start] + 1, place[arrow.end] + 1):
            cost[layer] += 3 if splits_a_block else 1
    starts = [1]
    for row in range(1, count):
        even = 1 + round(max(place.values()) * row / count)
        nearby = [even + shift for shift in (0, 1, -1, 2, -2)]
        starts.append(min(nearby, key=lambda x: cost[x] + abs(x - even) / 2))
    starts = sorted({start for start in starts if 0 < start <= max(place.values())})
    rows = {box: max(0, bisect_right(starts, at) - 1) for box, at in place.items()}
    ranks = {box: layer - starts[rows[box]] + 1 for box, layer in layer_of.items()}
    return Arrangement(picture, "LR", ranks, rows)


def _time_lines(boxes: Boxes) -> tuple[list[Box], ...]:
    """The chains of boxes that do the same with the same weights, as an unrolled network's cells do."""

    def cell_key(box: Box) -> tuple[str, frozenset[object]]:
        weights = frozenset(leaf for leaf in box.tabs if isinstance(leaf.node, Parameter))
        return box.closed.function_name if box.closed else kinds(box.steps[0]), weights

    lines: dict[object, dict[Box, None]] = defaultdict(dict)
    for arrow in boxes.arrows:
        key = cell_key(arrow.start)
        if key[1] and key == cell_key(arrow.end):
            lines[key] |= {arrow.start: None, arrow.end: None}
    is_open = any(box.inside for box in boxes.all)  # Graphviz can't line up the boxes of different clusters
    return () if is_open else tuple(list(line) for line in lines.values() if len(line) > 2)


def layers(boxes: Boxes, lines: tuple[list[Box], ...] = ()) -> dict[Box, int]:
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
