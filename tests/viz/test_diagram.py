import os
import re
import shutil
import sys
import xml.etree.ElementTree as ET
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import course_models
import numpy as np
import pytest
from example_graphs import (
    AWKWARD_NAMES,
    chain,
    layers,
    logistic,
    logistic_feeds,
    network,
    rnn,
    weights,
    with_names,
)
from hypothesis import given, settings
from matplotlib.colors import to_rgb
from pypdf import PdfReader
from random_graphs import feeds_for, random_graphs
from scipy import sparse

import tinygraph as tg
from tinygraph.models import LogisticRegression, MultinomialNB
from tinygraph.viz import draw
from tinygraph.viz.diagrams.labels import GRADIENT, GREY
from tinygraph.viz.diagrams.picture import LOOKS


def texts(diagram, kind="node"):
    """The lines of text in each box or on each arrow, as laid out."""
    groups = ET.fromstring(diagram.svg()).iterfind(f".//{{*}}g[@class='{kind}']")
    return [[x.text.replace("\xa0", " ").strip() for x in each.iterfind(".//{*}text")] for each in groups]


def boxes(diagram):
    return {lines[0].split(" = ")[0]: lines for lines in texts(diagram)}


def test_boxes_have_formulas_shapes_ops_and_gradients():
    found = boxes(draw(logistic()))
    assert sorted(found) == sorted("XwbzpyL")
    assert found["X"] == ["X", "(n, 3)   Input"]
    assert found["w"] == ["w", "(3,)   Parameter", "∂L/∂w = Xᵀ(p − y)/n"]
    assert found["z"] == ["z = Xw + b", "(n,)   MatMul, Add", "∂L/∂z = (p − y)/n"]


def test_backward_arrows_are_numbered_and_carry_the_local_rules():
    rules = sorted(line for lines in texts(draw(logistic()), "edge") for line in lines)
    assert rules == ["① g·(p − y)/(n·p(1 − p))", "② g ⊙ p(1 − p)", "③ Xᵀg", "③ Σg"]


def test_forward_only_unfolded_and_direction():
    assert "∂" not in draw(logistic().trace(**logistic_feeds()), backward=False).source
    assert len(texts(draw(logistic(), fold=False))) == len(logistic().order)
    assert "rankdir=LR" in draw(logistic()).source
    assert "rankdir=TB" in draw(network(3)).source
    wordy = logistic(names="measurements diagnosis weights intercept score probability mean_loss patients")
    assert "rankdir=TB" in draw(wordy).source
    assert "rankdir=BT" in draw(logistic(), direction="bt").source
    with pytest.raises(ValueError, match="LR, TB"):
        draw(logistic(), direction="sideways")


def test_roles_differ_without_colour_and_text_stands_out():
    def luminance(colour):
        return np.dot(np.power(to_rgb(colour), 2.2), [0.2126, 0.7152, 0.0722])

    outlines = {(look["style"], look.get("penwidth"), look.get("peripheries")) for look in LOOKS.values()}
    assert len(outlines) == len(LOOKS)
    for fill in (look["fillcolor"] for look in LOOKS.values()):
        assert all((luminance(fill) + 0.05) / (luminance(x) + 0.05) > 4.5 for x in (GRADIENT, GREY))


def test_names_appear_exactly_as_typed():
    found = boxes(draw(with_names(AWKWARD_NAMES)))
    for name in AWKWARD_NAMES:
        assert found[name][-1].startswith(f"∂L/∂{name} = ")


def test_line_breaks_and_control_characters():
    found = boxes(draw(tg.Graph(tg.Input("two\nlines") + tg.Input("bell\a\ud800"))))
    assert found["two"][1] == "lines"
    assert "bell\\x07\\ud800" in found


def test_a_very_long_name_is_wrapped():
    (lines,) = texts(draw(tg.Graph(tg.Input("x" * 20_000))))
    assert "".join(lines[:-1]) == "x" * 20_000


def test_x_times_x_shows_two_edges():
    x = tg.Parameter("x", 3.0)
    assert len(texts(draw(tg.Graph(x * x), backward=False), "edge")) == 2
    assert sorted(texts(draw(tg.Graph(x * x)), "edge")) == [[""], [""], ["① g·x"], ["① g·x"]]


def test_the_same_graph_gives_the_same_text():
    assert len({draw(network(3)).source for _ in range(5)}) == 1


@settings(max_examples=10)
@given(random_graphs())
def test_no_op_is_hidden(graph):
    shown = str(texts(draw(graph.trace(**feeds_for(graph)), detail=True)))
    assert all(type(node).__name__ in shown for node in graph.order if node.inputs)


def test_a_trace_adds_small_arrays_in_full_and_summaries_of_large_ones():
    diagram = draw(logistic().trace(X=np.tile([2, 1, 0], (455, 1)), y=np.ones(455)))
    found = boxes(diagram)
    assert found["w"][2:] == ["[0.5, −1, 0.25]", "∂L/∂w = Xᵀ(p − y)/n", "[−1, −0.5, 0]"]
    assert (found["X"][2], found["p"][2], found["L"][2]) == ("0 to 2, mean 1", "all 0.5", "0.693")
    assert "n = 455" in diagram.source
    assert "⚠" not in diagram.source
    assert "sparse, 3 stored" in draw(logistic().trace(X=sparse.eye_array(3), y=[0, 1, 1])).source


@pytest.mark.parametrize(
    ("x", "marks"),
    [
        ([1, 2], {}),
        ([-1, 2], {"root": "⚠ NaN first arises here, in Power"}),
        ([np.inf, 2], {"x": "⚠ ∞ first arises here"}),
        ([1e6, 2], {"L": "⚠ ∞ first arises here, in Exp"}),
        ([0, 2], {"scaled": "⚠ ∞ first arises in this gradient"}),
    ],
)
def test_it_marks_where_a_nan_or_infinity_first_arises(x, marks):
    scaled = (tg.Input("x", (2,)) * tg.Parameter("w", 1.0)).named("scaled")
    with np.errstate(all="ignore"):
        trace = tg.Graph(tg.Sum(tg.Exp((scaled**0.5).named("root")))).trace(x=x)
    assert {name: lines[-1] for name, lines in boxes(draw(trace)).items() if "⚠" in lines[-1]} == marks


def test_fitted_models():
    X, y = logistic_feeds(12).values()
    assert "∂L/∂w = Xᵀ(p − y)/n + λ·w" in boxes(draw(LogisticRegression().fit(X, y)))["w"]
    with pytest.raises(ValueError, match="has no graph"):
        draw(MultinomialNB().fit(X > 0, y))


@pytest.mark.parametrize("route", ["dot", "bundled"])
def test_every_format_by_either_route(route, tmp_path, monkeypatch):
    if route == "bundled":
        monkeypatch.setenv("PATH", "")
    elif not shutil.which("dot"):
        pytest.skip("there is no dot program")
    starts = {"svg": b"<?xml", "PNG": b"\x89PNG", "pdf": b"%PDF", "dot": b"digraph", "html": b"<!doctype"}
    for suffix, start in starts.items():
        assert draw(logistic()).save(tmp_path / "new" / f"graph.{suffix}").read_bytes().startswith(start)


def test_with_no_graphviz_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    diagram, old = draw(logistic()), tmp_path / "graph.svg"
    old.write_text("kept")
    with pytest.raises(RuntimeError, match=r"needs Graphviz's `dot`.*apt install graphviz"):
        diagram.save(old)
    assert old.read_text() == "kept"
    assert diagram.save(tmp_path / "graph.dot").read_text("utf-8") == diagram.source
    with pytest.raises(ValueError, match=r"must end in \.svg"):
        diagram.save(tmp_path / "graph.jpg")


def test_threads_get_the_same_picture():
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: draw(logistic()).svg(), range(8)))) == 1


@pytest.mark.parametrize(
    ("length", "is_shared"), [(400, False), (100, True)], ids=["many boxes", "long arrows"]
)
def test_a_graph_too_large_to_lay_out_is_refused_and_offers_its_text(length, is_shared, tmp_path):
    shared = tg.Exp(tg.Input("s"))
    diagram = draw(chain(lambda h, x: tg.Tanh(h * shared if is_shared else h), length), direction="LR")
    with pytest.raises(ValueError, match=r"too large.*diagram\.source"):
        diagram.save(tmp_path / "graph.svg")
    assert "too large" in diagram._repr_html_()
    assert diagram.save(tmp_path / "graph.dot").stat().st_size > 0


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("no space left")

    (old := tmp_path / "graph.svg").write_text("kept")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        draw(logistic()).save(old)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def places(diagram):
    """Where each box's first line of text is, from the left and from the top."""
    firsts = ET.fromstring(diagram.svg()).iterfind(".//{*}g[@class='node']/{*}text[1]")
    return {text.text.split(" =")[0]: (float(text.get("x")), float(text.get("y"))) for text in firsts}


def on_a_slide(diagram):
    """Pixels to a point, on a screen of 1920 × 1080."""
    width, height = map(float, re.search(r'width="(\d+)pt" height="(\d+)pt"', diagram.svg()).groups())
    return min(1920 / width, 1080 / height)


@pytest.mark.parametrize("model", ["word2vec", "cnn", "lstm", "transformer"])
def test_each_course_model_fits_a_slide(model):
    assert on_a_slide(draw(getattr(course_models, model)()[0])) >= 1.1  # so 14 pt text is over 15 px


@pytest.mark.parametrize(("block", "title"), [(tg.block, "cell {}"), (lambda f: f, "h{}")])
def test_an_unrolled_network_is_a_time_line_with_its_weights_beside_each_use(block, title):
    diagram = draw(rnn(8, block))
    numbers = "12345678" if "cell" in title else "₁₂₃₄₅₆₇₈"
    xs, ys = zip(*(places(diagram)[title.format(at)] for at in numbers), strict=True)
    assert list(xs) == sorted(xs)
    assert len(set(ys)) == 1
    assert sum("Wx,Wh, b" in "".join(lines).replace(", W", ",W") for lines in texts(diagram)) == 8


def test_in_detail_a_shared_weight_has_a_box_at_each_use_and_its_gradient_at_the_first():
    copies = [lines for lines in texts(draw(rnn(5, lambda f: f), detail=True)) if lines[0] == "b"]
    assert sorted(len(lines) > 2 for lines in copies) == [False] * 4 + [True]


def test_a_long_chain_wraps_as_text_does():
    found = places(draw(network(12)))
    in_order = [
        found[f"Z{str(at).translate(str.maketrans('0123456789', '₀₁₂₃₄₅₆₇₈₉'))}"] for at in range(1, 13)
    ]
    for (x, y), (next_x, next_y) in pairwise(in_order):
        assert next_y > y + 60 or (next_x > x and abs(next_y - y) < 60)
    assert in_order[-1][1] > in_order[0][1] + 60


def test_a_block_is_one_box_until_it_is_opened():
    @tg.block
    def dense(x):
        return tg.ReLU((x @ weights("W", 3, 3)).named("Z"), name="H")

    @tg.block
    def pair(x):
        return dense(dense(x))

    graph = tg.Graph(tg.Sum(pair(dense(tg.Input("X", ("n", 3)))), name="L"))
    for detail in (False, True):
        closed = draw(graph.in_training(), detail=detail)
        assert sorted(boxes(closed)) == ["L", "X", "dense", "pair"]
        assert "Z" not in str(texts(closed))
    assert boxes(draw(graph))["dense"] == ["dense", "H (n, 3)", "W"]
    opened = draw(graph, expand=True)
    assert sorted(name for (name,) in texts(opened, "cluster")) == ["dense", "pair"]
    assert sum(name.startswith("Z") for name in boxes(opened)) == 1
    assert {"dense 1", "dense 2"} <= set(boxes(opened))


@pytest.mark.parametrize(("steps", "pixels"), [(3, 15), (16, 13)])
def test_an_opened_lstm_has_its_first_cell_open_and_the_others_in_time_order(steps, pixels):
    diagram = draw(course_models.lstm(steps=steps)[0], expand=True)
    assert texts(diagram, "cluster") == [["cell 1"]]
    assert boxes(diagram)["f₁"][0] == "f₁ = σ(z₁[:, 64:128])"
    found = places(diagram)
    xs, ys = zip(*(found[f"cell {at}"] for at in range(2, steps + 1)), strict=True)
    assert list(xs) == sorted(xs)
    assert found["z₁"][1] < found["h₁"][1] < min(ys) <= max(ys) < min(ys) + 30
    assert 14 * on_a_slide(diagram) >= pixels


def test_a_time_line_inside_an_open_block_keeps_its_order():
    W, U = weights("W", 4, 4), weights("U", 4, 4)

    @tg.block
    def cell(x, h):
        return tg.Tanh(x @ W + h @ U)

    @tg.block
    def layer(xs, h):
        return [h := cell(x, h) for x in xs]

    h, *xs = (tg.Input(f"x{at}", ("n", 4)) for at in range(6))
    found = places(draw(tg.Graph(tg.Sum(layer(layer(xs, h), h)[-1])), expand=True, fold=False))
    lefts = [found[f"cell {at}"][0] for at in range(2, 6)]
    assert lefts == sorted(lefts)


@pytest.mark.parametrize("length", [5, 9, 14])
def test_an_open_block_is_never_split_across_rows(length):
    def stretch(h):
        for _ in range(length):
            h = tg.Tanh(h)
        return h

    @tg.block
    def nothing_but_a_weight():
        return weights("w", 3)

    graph = tg.Graph(tg.Sum(stretch(tg.block(stretch)(tg.Exp(nothing_but_a_weight())))))
    diagram = draw(graph, expand=True, fold=False)
    assert texts(diagram, "cluster") == [["stretch"]]
    assert "row1" in diagram.source


def test_names_have_subscripts():
    diagram = draw(tg.Graph((weights("W_q", 2, 2) @ tg.Input("h1", 2)).named("q")))
    assert ["q = W", "q", "h₁"] in [lines[:3] for lines in texts(diagram)]
    assert "W_q" not in diagram.svg()


def test_a_long_formula_wraps_or_gives_way_to_its_op():
    terms = [tg.Input(f"measurement{at}", 2) for at in range(12)]
    assert len(boxes(draw(tg.Graph(tg.Stack(*terms[:4], name="S"))))["S"]) > 2
    assert boxes(draw(tg.Graph(tg.Stack(*terms, name="S"))))["S"] == ["S", "(12, 2)   Stack"]


def test_a_shared_node_shows_the_number_on_each_path():
    x = tg.Parameter("x", 2.0)
    diagram = draw(tg.Graph((7 * (2 * x).named("a") + (3 * x).named("b") ** 2).named("L")).trace())
    assert boxes(diagram)["x"][-1] == "14 + 36 = 50"
    assert sorted(lines[1] for lines in texts(diagram, "edge") if len(lines) > 1) == ["14", "36"]
    v = tg.Parameter("v", [1.0, 2.0])
    lines = boxes(draw(tg.Graph(tg.Sum(tg.Concat(v, v[[1, 1]]) * [1, 2, 3, 4])).trace()))["v"]
    assert lines[-3:] == ["[1, 2]", "+ [0, 7]", "= [1, 9]"]


def test_a_worksheet_has_the_values_and_no_gradient():
    x = tg.Parameter("x", 2.0)
    diagram = draw(tg.Graph((7 * x).named("a") + (x**3).named("b")).trace(), blank=True)
    found = boxes(diagram)
    assert (found["a"][2], found["b"][2]) == ("14", "8")
    assert all(found[name][-2:] == [f"∂L/∂{name} =", "_" * 16] for name in "xab")
    assert all(len("".join(lines)) <= 1 for lines in texts(diagram, "edge"))
    assert "Backward" not in diagram.html()
    assert "Xᵀ" not in draw(logistic(), blank=True).source


@pytest.mark.parametrize("options", [{}, {"expand": True}, {"detail": False}])
def test_a_worksheet_has_what_is_inside_every_block_and_a_blank_for_each_number(options):
    @tg.block
    def dense(x):
        return tg.ReLU((x @ tg.Parameter("W", np.eye(5))).named("Z"), name="H")

    graph = tg.Graph(tg.Sum(dense(dense(tg.Input("X", (2, 1, 5)))), name="L"))
    found = boxes(draw(graph.trace(X=np.arange(10).reshape(2, 1, 5)), blank=True, **options))
    values, blank = ["[0, 1, 2, 3, 4]", "[5, 6, 7, 8, 9]"], f"[{' '.join(['_____'] * 5)}]"
    assert found["Z₂"] == ["Z₂ = H₁W₂", "(2, 1, 5)   MatMul", *values, "∂L/∂Z₂ =", blank, blank]
    for name in ("W₁", "W₂"):
        assert found[name][6:] == ["[0, 0, 0, 0, 1]", f"∂L/∂{name} =", *[blank] * 5]


def test_a_worksheet_keeps_a_long_formula():
    terms = [tg.Parameter(f"measurement{at}", 1.0) for at in range(12)]
    assert "measurement11)" in "".join(boxes(draw(tg.Graph(tg.Stack(*terms, name="S")), blank=True))["S ="])


@pytest.mark.parametrize(("direction", "page"), [("TB", (595, 842)), ("LR", (842, 595))])
def test_a_worksheets_pdf_is_one_a4_page(direction, page, tmp_path):
    path = draw(network(2), blank=True, direction=direction).save(tmp_path / "sheet.pdf")
    assert [tuple(each.mediabox) for each in PdfReader(path).pages] == [(0, 0, *page)]


def blanks_on(page):
    """The size in points of each line of blanks on a page of a PDF."""
    sizes = []

    def visit(text, page_matrix, text_matrix, font, size):
        if "___" in text:
            sizes.append(size * abs(page_matrix[0] * text_matrix[0]))

    page.extract_text(visitor_text=visit)
    return sizes


@pytest.mark.parametrize(
    "source",
    [network(6).trace(X=np.ones((2, 3)), Y=np.eye(2, 3)), course_models.lstm()[0]],
    ids=["too large to read", "too large to lay out"],
)
def test_a_large_worksheet_takes_as_many_pages_as_leave_room_to_write(source, tmp_path):
    diagram = draw(source, blank=True)
    pages = PdfReader(diagram.save(tmp_path / "sheet.pdf")).pages
    assert {tuple(page.mediabox) for page in pages} == {(0, 0, 595, 842)}
    assert f"page {len(pages)} of {len(pages)}" in pages[-1].extract_text()
    sizes = [size for page in pages for size in blanks_on(page)]
    assert len(sizes) == sum("___" in line for line in diagram.source.split("<tr>"))
    assert min(sizes) > 14


@pytest.mark.parametrize(
    ("masked", "faults"),
    [
        (lambda S: S + np.array([0, -np.inf]), 0),
        (lambda S: S + tg.Input("M", 2), 0),
        (lambda S: tg.Where(np.eye(2), S, -np.inf), 0),
        (lambda S: (S + tg.Input("M", 2)) * 0, 1),
        (lambda S: S - tg.Input("M", 2), 1),
    ],
)
def test_a_mask_is_no_fault_unless_it_goes_wrong(masked, faults):
    graph = tg.Graph(tg.Sum(tg.Softmax(masked(weights("S", 2, 2))) ** 2))
    with np.errstate(all="ignore"):
        trace = graph.trace(**({"M": [0, -np.inf]} if "M" in graph.nodes else {}))
    assert draw(trace).source.count("⚠") == faults


@pytest.mark.parametrize("graph", layers())
def test_a_layer_on_its_own_is_drawn_in_terms_of_g(graph):
    for source in (graph, graph.trace()):
        diagram = draw(source, detail=True)
        assert "∂L/∂Y = G" in diagram.source
        assert not re.search(r"None|ones\(|backward_", diagram.html())
