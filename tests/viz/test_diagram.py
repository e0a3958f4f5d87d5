import shutil
import sys
import xml.etree.ElementTree as ET
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from example_graphs import AWKWARD_NAMES, chain, logistic, logistic_feeds, network, with_names
from hypothesis import given, settings
from matplotlib.colors import to_rgb
from random_graphs import feeds_for, random_graphs
from scipy import sparse

import tinygraph as tg
from tinygraph.models import LogisticRegression, MultinomialNB
from tinygraph.viz import draw
from tinygraph.viz.diagrams.picture import GRADIENT, GREY, LOOKS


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

    assert len({(look.style, look.penwidth, look.peripheries) for look in LOOKS.values()}) == 4
    for look in LOOKS.values():
        assert all((luminance(look.fillcolor) + 0.05) / (luminance(x) + 0.05) > 4.5 for x in (GRADIENT, GREY))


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


@settings(max_examples=15)
@given(random_graphs())
def test_no_op_is_hidden(graph):
    shown = str(texts(draw(graph.trace(**feeds_for(graph)))))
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
        ([1e6, 2], {"t1": "⚠ ∞ first arises here, in Exp"}),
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
    with pytest.raises(RuntimeError, match="apt install graphviz"):
        diagram.save(old)
    assert old.read_text() == "kept"
    assert diagram.save(tmp_path / "graph.dot").read_text("utf-8") == diagram.source
    with pytest.raises(ValueError, match=r"must end in \.svg"):
        diagram.save(tmp_path / "graph.jpg")


def test_threads_get_the_same_picture():
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: draw(logistic()).svg(), range(8)))) == 1


@pytest.mark.parametrize(
    ("step", "length"),
    [(lambda h, x: h * h + h, 1000), (lambda h, x: tg.Tanh(h) * x, 100)],
    ids=["many boxes", "long arrows"],
)
def test_a_graph_too_large_to_lay_out_is_refused_and_offers_its_text(step, length, tmp_path):
    diagram = draw(chain(step, length))
    with pytest.raises(ValueError, match=r"too large.*diagram\.source"):
        diagram.save(tmp_path / "graph.svg")
    assert "too large" in diagram._repr_html_()
    assert diagram.save(tmp_path / "graph.dot").stat().st_size > 0
