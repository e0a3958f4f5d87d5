import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from course_models import lstm
from example_graphs import (
    AWKWARD_NAMES,
    assert_export_matches,
    chain,
    layers,
    logistic,
    logistic_feeds,
    network,
    rnn,
    swish,
    weights,
    with_names,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tinygraph as tg
from tinygraph.models import GaussianNB, LogisticRegression
from tinygraph.viz import draw


def text_of(graph, **options):
    return re.sub(" +", " ", str(tg.explain(graph, **options)))


def test_logistic_regression():
    text = text_of(logistic())
    for line in [
        "z = Xw + b (n,) = (n, 3) @ (3,) MatMul, Add",
        "σ(x) = 1/(1 + exp(−x))",
        "∂L/∂p = (p − y)/(n·p(1 − p))",
        "∂L/∂z = ∂L/∂p ⊙ p(1 − p)",
        "= (p − y)/n p(1 − p) cancels",
        "∂L/∂w = Xᵀ(p − y)/n (3,) = (3, n) @ (n,)",
        "∂L/∂b = Σ(p − y)/n",
    ]:
        assert line in text


def test_it_follows_the_users_names():
    text = text_of(logistic(names="features target θ bias score prob J m"))
    assert "∂J/∂θ = featuresᵀ(prob − target)/m" in text
    assert "∂J/∂bias = Σ(prob − target)/m" in text
    assert "prob(1 − prob) cancels" in text


def test_it_is_derived_even_from_a_loss_written_out_in_logarithms():
    X, y, w = tg.Input("X", ("n", 3)), tg.Input("y", ("n",)), tg.Parameter("w", np.zeros(3))
    p = tg.Sigmoid(X @ w, name="p")
    assert "∂L/∂w = Xᵀ(p − y)/n" in text_of(tg.Graph(-tg.Mean(y * tg.Log(p) + (1 - y) * tg.Log(1 - p))))
    assert "∂L/∂w = Xᵀ(p − y) " in text_of(tg.Graph(tg.Sum(tg.BCE(p, y))))
    assert "∂L/∂w = 2Xᵀ(Xw − y)/n" in text_of(tg.Graph(tg.Mean((X @ w - y) ** 2)))


def test_what_cancels_is_named_where_the_scores_are_folded_into_the_sigmoid():
    p = tg.Sigmoid(tg.Input("X", ("n", 3)) @ weights("w", 3), name="p")
    text = text_of(tg.Graph(tg.Mean(tg.BCE(p, tg.Input("y", ("n",))))))
    assert "= Xᵀ(p − y)/n p(1 − p) cancels" in text


def test_an_l2_term_adds_its_own():
    assert "∂L/∂w = Xᵀ(p − y)/n + 0.2·w" in text_of(logistic(0.1))


def test_softmax_regression_says_what_it_assumes():
    text = text_of(network(1))
    assert "∂L/∂W = Xᵀ(P − Y)/n" in text
    assert "= (P ⊙ Σ₁(Y)[:, None] − Y)/n P cancels\n = (P − Y)/n as the rows of Y sum to 1" in text


def test_labels_known_not_to_sum_to_one_get_the_general_formula():
    text = text_of(network(1).trace(X=np.eye(3), Y=np.ones((3, 3))))
    assert "∂L/∂W = Xᵀ(P ⊙ Σ₁(Y)[:, None] − Y)/n" in text
    assert "sum to 1" not in text


def test_a_network_shows_the_same_pattern_at_each_layer():
    text = text_of(network(3))
    for at, before in enumerate(["X", "H1", "H2"], 1):
        assert f"∂L/∂W{at} = {before}ᵀ(∂L/∂Z{at})" in text
        assert f"∂L/∂b{at} = Σ₀(∂L/∂Z{at})" in text
    assert "∂L/∂Z1 = ∂L/∂H1 ⊙ [Z1 > 0]" in text


def test_a_shared_node_shows_the_sum_of_its_paths():
    x = tg.Parameter("x", 3.0)
    h = (x * x).named("h")
    assert "∂L/∂h = h + h + 1 () the sum of its 3 paths\n = 2h + 1" in text_of(tg.Graph(h * h + h))


def test_each_path_says_which_it_is():
    X, w = tg.Input("X", ("n", 3)), tg.Parameter("w", np.zeros(3))
    text = text_of(tg.Graph(tg.Sum((X @ w) ** 2) + w @ w))
    for path in ["(via Xw) = 2Xᵀ(Xw)", "(via wᵀw, input 1) = w", "(via wᵀw, input 2) = w"]:
        assert f"∂L/∂w {path} " in text


def test_matrix_products_are_written_as_on_paper():
    Q, K, A = (tg.Parameter(name, np.ones((2, 2))) for name in "QKA")
    text = text_of(tg.Graph(tg.Sum(tg.Tanh((Q @ K.T / np.sqrt(2)).named("S")))))
    assert "S = QKᵀ/√2 " in text
    assert "∂L/∂K = (∂L/∂S)ᵀQ/√2 " in text
    x = tg.Parameter("x", np.ones(2))
    text = text_of(tg.Graph(x @ A @ x))
    assert "L = xᵀAx " in text
    assert "∂L/∂x = Ax + Aᵀx " in text


def test_a_column_of_scores_and_a_single_row():
    X, W, b = tg.Input("X", ("n", 3)), tg.Parameter("W", np.zeros((3, 1))), tg.Parameter("b", [0.0])
    text = text_of(tg.Graph(tg.Mean(tg.BCE(tg.Sigmoid(X @ W + b), tg.Input("Y", ("n", 1))))))
    assert "∂L/∂b = Σ₀(P − Y)/n " in text
    p = tg.Softmax(tg.Parameter("z", np.zeros(3)))
    text = text_of(tg.Graph(tg.CrossEntropy(p, tg.Input("y", (3,)))))
    assert "= p − y as Σy = 1" in text
    assert "None" not in text


def test_common_factors_and_numbers_are_gathered():
    X, y, w = tg.Input("X", ("n", 3)), tg.Input("y", ("n",)), tg.Parameter("w", np.zeros(3))
    z = (X @ w).named("z")
    assert "∂L/∂w = Xᵀ(μ − y)/n " in text_of(tg.Graph(tg.Mean(tg.Exp(z, name="μ") - y * z)))
    assert "∂L/∂w = 0.1·w " in text_of(tg.Graph(0.1 * tg.Sum(w**2) / 2))


def test_a_constant_with_many_digits_is_written_out_once():
    text = text_of(tg.Graph(tg.Parameter("r", 1.0) ** 2 * np.pi))
    assert text.count("3.14159265358979") == 1
    assert "∂L/∂r = 2·c1·r" in text


def test_hats_and_subscripts():
    def explained(*names):
        return tg.explain(tg.Graph(sum(tg.Parameter(name, 1.0) for name in names)))

    assert r"\hat{y} + W_{\text{Q}} + W_{1}" in explained("ŷ", "W_Q", "W_1").latex()
    assert r"W_{1} + \text{W\_1}" in explained("W1", "W_1").latex()
    assert "  X\u0302   ()   Parameter\n  Y   ()" in str(explained("X\u0302", "Y"))


def test_unnamed_nodes_fold_unless_asked_not_to():
    assert "t1" not in text_of(logistic())
    assert "t1 = Xw" in text_of(logistic(), fold=False)


def test_made_up_names_and_sizes_keep_clear_of_the_users():
    h = tg.Parameter("t1", 1.0) * tg.Mean(tg.Input("n", ("n",))) + tg.Parameter("L", 1.0)
    text = text_of(tg.Graph(h * h))
    assert "u1 = t1·(Σn/#n) + L" in text
    assert "u2 = u1·u1" in text


def test_a_name_that_looks_like_a_formula_is_bracketed():
    assert "L = (a + b)·c" in text_of(tg.Graph(tg.Parameter("a + b", 1.0) * tg.Parameter("c", 1.0)))
    assert "L = (σ²)³" in text_of(tg.Graph(tg.Parameter("σ²", 1.0) ** 3))


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [lambda h, x: h + x, lambda h, x: h * h + h, lambda h, x: tg.Tanh(h) / x, lambda h, x: tg.ReLU(-h)],
    ids=["sum", "sharing", "tanh", "relu"],
)
def test_output_grows_linearly(step):
    short, long = (tg.explain(chain(step, length)) for length in (60, 600))
    for form in (str, lambda each: each.latex(), lambda each: each.numpy()):
        assert len(form(long)) < 14 * len(form(short))


@pytest.mark.slow
def test_a_chain_of_ten_thousand():
    assert "∂L/∂x = 10001" in text_of(chain(lambda h, x: h + x, 10_000))


def test_graphs_with_no_gradients_say_why():
    x = tg.Input("x", ("n",))
    assert "L depends on no parameter" in text_of(tg.Graph(tg.Sum(x)))
    assert "∂w/∂w = 1" in text_of(tg.Graph(tg.Parameter("w", 1.0)))


def test_a_parameter_that_no_gradient_reaches_gets_zero():
    w, v = weights("w", 3), weights("v", 3)
    for loss in (tg.Sum(v * tg.StopGradient(w)), tg.Sum(v * (w > 0)), tg.Sum(tg.StopGradient(w))):
        graph = tg.Graph(loss)
        assert "∂L/∂w = 0 (3,) no gradient flows to it" in text_of(graph)
        assert "depends on no parameter" not in text_of(graph)
        assert not graph.value_and_grad()[1]["w"].any()


def test_a_range_in_a_gradient_is_written_out():
    P = tg.Softmax(weights("Z", 2, 3))
    picked = tg.Sum(tg.Gather(P, tg.Input("ids", (2,), dtype=int)))
    assert "= arange(3)[None, :]" in text_of(tg.Graph(tg.grad(picked, P)))


def test_fitted_models_and_pipelines():
    X, y = logistic_feeds(12).values()
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    assert "∂L/∂w = Xᵀ(p − y)/n + λ·w" in text_of(pipeline)
    for model in (GaussianNB().fit(X, y), LogisticRegression()):
        with pytest.raises(ValueError, match=f"this {type(model).__name__} has no graph"):
            tg.explain(model)
    with pytest.raises(TypeError, match=r"Graph\(node\)"):
        tg.explain(tg.Input("x"))


def test_latex():
    latex = tg.explain(logistic()).latex()
    assert r"\frac{\partial L}{\partial w} &= \frac{X^{\top}(p - y)}{n}" in latex


def test_names_stay_text():
    explanation = tg.explain(with_names(AWKWARD_NAMES))
    assert all(f"∂L/∂{name} = " in str(explanation) for name in AWKWARD_NAMES)
    assert r"\text{\textbackslash{}nabla L}" in explanation.latex()
    assert r"\text{\$x\_1\textasciicircum{}2\$}" in explanation.latex()
    assert r"\text{100\%}" in explanation.latex()
    page = explanation._repr_html_()
    assert "a &amp;lt; b" in page
    assert not re.search("<(img|/?script|pad)|https?:", page)


def test_importing_loads_no_heavy_library():
    program = """
import sys, tinygraph
assert not {"scipy", "sklearn", "graphviz", "jinja2", "matplotlib"} & set(sys.modules)
from tinygraph.viz import draw
assert not {"sklearn", "pygraphviz", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_name_in_a_block_takes_the_number_of_its_call():
    W = tg.Parameter("W", np.eye(2))
    cell = tg.block(lambda h: tg.Tanh(W @ h, name="h"))
    assert "h2 = tanh(Wh1)" in text_of(tg.Graph(cell(cell(tg.Input("h0", 2))))).replace(" @ ", "")
    assert "<lambda>1.h = " in text_of(tg.Graph(cell(cell(tg.Input("h1", 2)))))


def test_a_product_does_not_pass_for_a_name():
    W, x = weights("W", 2, 2), weights("x", 2)
    explanation = tg.explain(tg.Graph(tg.Sum((W @ x).named("Wx") * x)))
    assert "Wx = W @ x " in str(explanation)
    assert r"\text{Wx} &= W \mathbin{@} x" in explanation.latex()
    assert "AB and A @ B are matrix products" in str(explanation)


@pytest.mark.parametrize("graph", [network(1), tg.Graph(tg.Sum(weights("A", 2, 3))), *layers()])
def test_typeset_mathematics_has_no_numpy(graph):
    explanation = tg.explain(graph)
    for form in (explanation.latex(), explanation.html()):
        assert not re.search(r"None|ones\W*\(|training=|backward_", form)


def test_a_function_with_two_definitions_says_which_is_which():
    text = text_of(tg.Graph(tg.Softmax(tg.Softmax(weights("A", 2, 3, 4))[0])))
    assert "Σ₂(exp(x))[:, :, None] for x of shape (2, 3, 4)" in text
    assert "Σ₁(exp(x))[:, None] for x of shape (3, 4)" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_latex_fits_an_a4_page_and_breaks_across_pages(tmp_path):
    body = "\n".join(tg.explain(graph).latex() for graph in [network(3), swish(), rnn(), *layers()])
    source = (
        rf"\documentclass[a4paper]{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    )
    (tmp_path / "all.tex").write_text(source, "utf-8")
    run = subprocess.run(["pdflatex", "-halt-on-error", "all"], cwd=tmp_path, capture_output=True, check=True)
    assert b"Overfull" not in run.stdout


def test_only_a_product_that_makes_the_result_annotates_its_shape():
    u, H, v = weights("u", 5), weights("H", 5, 16), weights("v", 16)
    text = text_of(tg.Graph(tg.SumOfSquares(u + H @ v)))
    assert "∂L/∂u = 2(u + Hv) (5,)\n" in text
    assert "∂L/∂v = 2Hᵀ(u + Hv) (16,) = (16, 5) @ (5,)\n" in text


def test_an_array_has_one_name_however_often_it_is_used():
    c1, array = weights("c1", 2), np.array([1.0, 2.0])
    graph = tg.Graph(tg.Sum((c1 * array + array) / array - array[::-1]))
    text = text_of(graph)
    assert "L = Σ((c1 ⊙ k1 + k1)/k1 − k2)" in text
    assert text.count("k1 (2,) Constant") == 1
    assert_export_matches(graph)
    assert "<svg" in draw(graph.trace()).svg()


@pytest.mark.parametrize(
    "x", [tg.Input("x", ("t",)), tg.Input("t", 2), tg.Input("x_t", 2), tg.Input("t7", 2)]
)
def test_a_made_up_name_does_not_pass_for_time(x):
    assert re.search(r"u1 = tanh\(\w+\)", text_of(tg.Graph(tg.Sum(tg.Tanh(x)), x)))


def test_no_made_up_name_starts_with_t_where_a_block_repeats():
    graph = lstm(steps=3)[0]
    for text in (text_of(graph), text_of(graph, fold=False), draw(graph, expand=True).source):
        assert not re.search(r"\bt[0-9₀-₉]", text)
        assert re.search(r"\bu[0-9₀-₉]", text)


def test_the_kl_term_of_a_vae():
    s, mu = (tg.Input(name, ("n", 2)) for name in "sμ")
    text = text_of(tg.Graph(tg.Mean(-0.5 * tg.Sum(1 + s - mu**2 - tg.Exp(s), axis=1)), [s, mu]))
    assert "Gradients\n ∂L/∂s = (exp(s) − 1)/(2n) (n, 2)\n ∂L/∂μ = μ/n " in text
    assert "∂L/∂s = −1/(2n) + exp(s)/(2n) " in text


def test_a_label_of_one_cancels():
    text = text_of(tg.Graph(tg.Mean(tg.BCE(tg.Sigmoid(tg.Parameter("z", [1.0], ("n",))), 1))))
    assert "∂L/∂p = −1/(n·p) " in text
    assert "∂L/∂z = (p − 1)/n " in text


@pytest.mark.parametrize("name", ["h.0.mlp.c_fc.weight", "kernel"])
def test_a_long_name_is_set_apart(name):
    U = (weights("X", 2, 2) @ weights(name, 2, 2)).named("U")
    assert f"∂L/∂X = (∂L/∂U) @ {name}ᵀ " in text_of(tg.Graph(tg.Sum(tg.Tanh(U))))


def test_a_hessian_vector_product_stays_whole():
    graph = logistic()
    w = graph.nodes["w"]
    product = tg.grad(tg.Sum(tg.grad(graph.output, w) * tg.Input("v", 3)), w).named("Hv")
    text = text_of(tg.Graph(product))
    assert "Hv = Xᵀ(p(1 − p) ⊙ Xv)/n " in text
    assert "(1 − 2p) ⊙ (XG) ⊙ (Xv)" in text


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (2.506628274631, "√(2π)"),
        ((2 / np.pi) ** 0.5, "√(2/π)"),
        ((2 * np.pi) ** -0.5, "1/√(2π)"),
        (2.5066, "2.5066"),
    ],
)
def test_roots_of_pi(value, written):
    assert f"L = x + {written} " in text_of(tg.Graph(tg.Parameter("x", 1.0) + value))
