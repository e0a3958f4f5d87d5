"""Fits a picture to a 16:9 slide or to paper. Sizes are estimated, so the DOT text needs no Graphviz."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tinygraph import Parameter

from .boxes import Arrow, Box, Network
from .labels import extent
from .picture import IN_DETAIL, Picture

_SLIDE = (1400, 690)  # points, less the caption. On a 1920 × 1080 screen, 14 pt is then 19 px
A4 = (595, 842)  # points
_TALLEST_PAGE = 1150  # points of a worksheet, which shrinks to fit the paper
_WIDEST = 1600  # a detailed picture runs left to right up to this width
_SMALLEST_DETAIL = 0.7  # the scale on a slide below which an overview is drawn
_FEW_OPS = 7  # these are always drawn in detail
_LINE_LENGTHS = (30, 20, 14, 9)  # tried for an overview
_MAX_ROWS = 8
_GAP = 34


class Arrangement(NamedTuple):
    picture: Picture
    direction: str
    ranks: dict[Box, int]  # the boxes to draw, each with its place along the direction
    rows: dict[Box, int] = {}  # for a chain that wraps as text does, each box's row
    is_pinned: bool = False  # whether Graphviz must keep the ranks, even if an arrow then runs across or back

    def arrows(self) -> list[Arrow]:
        return [arrow for arrow in self.picture.arrows if {arrow.start, arrow.end} <= self.ranks.keys()]

    def size(self) -> tuple[float, float]:
        is_across = self.direction in ("LR", "RL")
        along, aside = (0, 1) if is_across else (1, 0)
        depths: dict[int, float] = defaultdict(float)
        gaps: dict[int, float] = defaultdict(float)
        breadths: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for box, rank in self.ranks.items():
            size = extent(self.picture.box_labels[box])
            depths[rank] = max(depths[rank], size[along])
            breadths[self.rows.get(box, 0)][rank] += size[aside] + _GAP
        for arrow in self.arrows():
            rank = self.ranks[arrow.end]
            gaps[rank] = max(gaps[rank], extent(self.picture.arrow_labels[arrow])[along])
        between_ranks = _GAP + 16 if is_across else _GAP
        length = sum(depths.values()) + sum(gaps.values()) + len(depths) * between_ranks
        thickness = sum(max(row.values()) + _GAP for row in breadths.values()) - _GAP
        return (length, thickness) if is_across else (thickness, length)

    def scale(self) -> float:
        """How much it must shrink to fit a slide or, as a worksheet, a page that may be turned."""
        room, size = (A4, sorted(self.size())) if self.picture.blank else (_SLIDE, list(self.size()))
        return min(1, room[0] / size[0], room[1] / size[1])

    def score(self) -> float:
        """Large text matters most. Formulas that give way, and arrows between rows, cost a little."""
        returns = sum(self.rows.get(arrow.start) != self.rows.get(arrow.end) for arrow in self.arrows())
        return self.scale() * 0.96 ** (returns + _LINE_LENGTHS.index(self.picture.longest))


def arrange(picture_for: Callable[[int], Picture], direction: str | None, detail: bool | None) -> Arrangement:
    """Every rule if that is legible on a slide, or else the best overview, of any length of line."""
    if detail is not False:
        picture = picture_for(IN_DETAIL)
        across, down = (Arrangement(picture, direction or each, _layers(picture)) for each in ("LR", "TB"))
        if picture.blank:
            return max(across, down, key=Arrangement.scale)
        best = across if across.size()[0] <= _WIDEST else down
        is_small = sum(bool(step.formula) for step in picture.derivation.steps) <= _FEW_OPS
        has_closed = any(box.closed for box in picture.boxes)
        if detail or (not has_closed and (is_small or best.scale() >= _SMALLEST_DETAIL)):
            return best
    overviews = (each for longest in _LINE_LENGTHS for each in _overviews(picture_for(longest), direction))
    return max(overviews, key=Arrangement.score)


def in_pages(picture: Picture) -> list[Arrangement]:
    """A column of the boxes, each op after the leaves that it uses, cut into pages."""
    sources = defaultdict(list)
    for arrow in picture.arrows:
        sources[arrow.end].append(arrow.start)
    pages, room = [], 0.0
    for box in dict.fromkeys(box for user in picture.boxes for box in (*sources[user], user)):
        height = extent(picture.box_labels[box])[1] + _GAP
        if height > room:
            pages.append(Arrangement(picture, "TB", {}, is_pinned=True))
            room = _TALLEST_PAGE
        pages[-1].ranks[box] = len(pages[-1].ranks)
        room -= height
    return pages


def _overviews(picture: Picture, direction: str | None) -> Iterator[Arrangement]:
    """The ways to arrange it, with the plainest first."""
    ranks = _layers(picture)
    if direction:
        yield Arrangement(picture, direction, ranks)
    elif lines := _time_lines(picture):
        yield _in_time_lines(picture, ranks, lines)
    else:
        yield Arrangement(picture, "LR", ranks)
        for count in range(2, min(_MAX_ROWS, max(ranks.values()) // 3) + 1):
            yield _in_rows(picture, ranks, count)


def _in_rows(picture: Picture, layer_of: dict[Box, int], count: int) -> Arrangement:
    """Up to `count` rows of about equal length, which end between blocks, where few arrows pass."""
    arrows = picture.arrows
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
    arrows = picture.arrows
    ranks = _layers(picture, lines)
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


def _time_lines(network: Network) -> list[list[Box]]:
    """The chains of boxes that do the same with the same weights, as an unrolled network's cells do."""

    def cell_key(box: Box) -> tuple[str, frozenset[object]]:
        weights = frozenset(leaf for leaf in box.tabs if isinstance(leaf.node, Parameter))
        return box.closed.function_name if box.closed else box.steps[0].kinds, weights

    lines: dict[tuple[str, object], dict[Box, None]] = defaultdict(dict)
    for arrow in network.arrows:
        key = cell_key(arrow.start)
        if key[1] and key == cell_key(arrow.end):
            lines[key] |= {arrow.start: None, arrow.end: None}
    for (name, _), line in lines.items():  # an open cell that leads into a line belongs to it
        before = {call for arrow in network.arrows if arrow.end in line for call in arrow.start.inside}
        cell = {call for call in before if call.function_name == name}
        line |= {box: None for box in network.boxes if cell.intersection(box.inside)}
    return [list(line) for line in lines.values() if len(line) > 2]


def _layers(network: Network, lines: Sequence[list[Box]] = ()) -> dict[Box, int]:
    """Roughly the rank that Graphviz will give each box, if the boxes of each line share one."""
    first = {box: box for box in network.boxes} | {box: line[0] for line in lines for box in line}
    links = [(first[arrow.start], first[arrow.end]) for arrow in network.arrows]
    links = list(dict.fromkeys((start, end) for start, end in links if start is not end))
    found = dict.fromkeys(network.boxes, 0)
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
    return {box: found[first[box]] for box in network.boxes}
