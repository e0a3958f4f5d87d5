import base64
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tinygraph as tg
from tinygraph import models, viz

AWKWARD = np.array(["$\\nope$", "_a"])  # broken mathematics, and a name that legends skip
X = np.random.default_rng(0).normal(size=(40, 2)) + np.repeat([[0, 0], [2, 0]], 20, axis=0)
TABLE, y = pd.DataFrame(X, columns=AWKWARD), AWKWARD.repeat(20)
GAUSSIAN = GaussianNB().fit(TABLE, y)
P = GAUSSIAN.predict_proba(TABLE)
EMAILS, KINDS = ["win win cash", "win prize", "lunch today", "lunch lunch cash"], AWKWARD[[1, 1, 0, 0]]


def bowl():
    """(a − 1)² + (b + 2)², from (0, 0)."""
    a, b = (tg.Parameter(str(name), 0.0) for name in AWKWARD)
    return tg.Graph((a - 1) ** 2 + (b + 2) ** 2)


def spam_filter(model):
    return make_pipeline(models.BagOfWords(), model).fit(EMAILS, KINDS)


def texts(ax):
    return [text.get_text().replace(r"\$", "$") for text in ax.findobj(Text) if text.get_visible()]


PLOTS_OF_NAMES = {
    "confusion": lambda **ax: viz.plot_confusion_matrix(y, GAUSSIAN.predict(TABLE), **ax),
    "roc": lambda **ax: viz.plot_roc(y, P, **ax),
    "precision": lambda **ax: viz.plot_precision_recall(y, P, positive=AWKWARD[0], **ax),
    "predictions": lambda **ax: viz.plot_predictions(y, P, rows=y, **ax),
    "surface": lambda **ax: viz.plot_loss_surface(bowl(), resolution=9, **ax),
    "boundary": lambda **ax: viz.plot_decision_boundary(GAUSSIAN, TABLE, y, **ax),
    "densities": lambda **ax: viz.plot_densities(GAUSSIAN, "_a", TABLE, y, **ax),
    "words": lambda **ax: viz.plot_telling_words(spam_filter(MultinomialNB()), **ax),
}
PLOTS = {
    **PLOTS_OF_NAMES,
    "loss": lambda **ax: viz.plot_loss([3, 2, 1], **ax),
    "op": lambda **ax: viz.plot_op(tg.Tanh, **ax),
}


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_renders_names_as_typed_and_touches_no_global_state(name):
    from matplotlib import pyplot

    before = matplotlib.rcParams.copy(), pyplot.get_fignums()
    plot = PLOTS[name]()
    assert plot._repr_png_()[0].startswith(b"\x89PNG")
    assert name not in PLOTS_OF_NAMES or any(label in text for text in texts(plot) for label in AWKWARD)
    own = Figure().subplots()
    assert PLOTS[name](ax=own) is own and own.has_data() and own.figure.axes == [own]
    assert (matplotlib.rcParams.copy(), pyplot.get_fignums()) == before


def test_drawing_a_graph_does_not_load_matplotlib():
    code = "import sys, tinygraph.viz; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_panels_are_saved_together(tmp_path):
    left, right = viz.panels(2)
    viz.plot_op(tg.ReLU, ax=left)
    viz.plot_op(tg.Exp, ax=right).save(tmp_path / "ops.svg")
    assert all(name in (tmp_path / "ops.svg").read_text("utf-8") for name in ("ReLU", "Exp"))


@pytest.mark.parametrize(
    ("losses", "diagnosis"),
    [([3, 2, 1.9], "converging"), ([1, 1, 1], "flat"), ([1, 1e9, np.inf], "diverged"), ([], "flat")],
)
def test_the_loss_curve_carries_its_diagnosis(losses, diagnosis):
    assert viz.plot_loss(losses).get_title("left") == f"Loss: {diagnosis}"


def test_the_validation_loss_is_a_second_curve_and_stays_in_view():
    ax = viz.plot_loss(tg.History([3, 2, 1, 0.5], validation_loss=[2.5, 2, 9, np.nan]))
    assert ax.lines[1].get_xydata()[:3].tolist() == [[1, 2.5], [2, 2], [3, 9]]
    assert ax.get_ylim()[1] > 9
    assert "validation (lowest: 2, after epoch 2)" in texts(ax)
    assert viz.plot_loss([3, 2, 1]).get_legend() is None

    network = models.MLPClassifier((4,), early_stopping=True, tol=1, n_iter_no_change=2).fit(X, y)
    assert list(viz.plot_loss(network).lines[1].get_ydata()) == network.validation_losses_


def test_only_gradient_descent_is_told_to_change_its_rate():
    noise = np.random.default_rng(1).permutation(y)
    assert viz.plot_loss(models.LogisticRegression().fit(X, noise)).get_xlabel() == "Newton step"
    slow = make_pipeline(models.LogisticRegression(solver="gd", learning_rate=1e-9)).fit(X, y)
    assert "too low" in viz.plot_loss(slow).get_xlabel()


def test_an_ops_derivative_comes_from_its_own_rule():
    class Wrong(tg.Op):
        def forward(self, x):
            return x**2

        def backward_x(self, grad, out, x):
            return 3 * grad * x

    value, slope = viz.plot_op(Wrong, limits=(1, 2)).lines[:2]
    np.testing.assert_allclose(value.get_ydata(), value.get_xdata() ** 2)
    np.testing.assert_allclose(slope.get_ydata(), 3 * value.get_xdata())


def test_a_pole_is_cut_off_but_a_peak_is_not():
    assert viz.plot_op(lambda x: tg.Tanh(5 * x)).get_ylim()[1] > 4.9
    bottom, top = viz.plot_op(tg.BCE, y=0).get_ylim()
    assert -1 < bottom < 0 < top < 10


def test_a_search_is_plotted_as_its_best_model(tmp_path):
    pipeline = make_pipeline(StandardScaler(), models.LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__C": [1, 2]}, cv=2).fit(TABLE, y)
    assert list(viz.plot_loss(search).lines[0].get_ydata()) == list(search.best_estimator_[-1].loss_curve_)
    ax = viz.plot_telling_words(search)
    assert "_a" in [label.get_text() for label in ax.get_yticklabels()]
    ax.save(tmp_path / "new folder" / "words.svg")


def test_a_graph_or_a_node_in_the_wrong_place_is_explained():
    with pytest.raises(TypeError, match="the History"):
        viz.plot_loss(bowl())
    with pytest.raises(TypeError, match="an op's class"):
        viz.plot_op(tg.Sigmoid(tg.Input("x")))


def test_the_plots_are_offered_for_completion():
    assert {"draw", "plot_roc", "panels"} <= set(dir(viz))


def test_other_inputs_are_fixed_and_the_domain_is_kept():
    p, slope = viz.plot_op(tg.BCE, y=1).lines[1].get_data()
    np.testing.assert_allclose(slope, -1 / p)
    z, slope = viz.plot_op(lambda z, y: tg.BCE(tg.Sigmoid(z), y), y=0).lines[1].get_data()
    np.testing.assert_allclose(slope, 1 / (1 + np.exp(-z)))


def test_the_path_is_gradient_descent_and_the_graph_is_untouched():
    graph = bowl()
    path = viz.plot_loss_surface(graph, {}, tg.SGD(0.25), 2, resolution=9).lines[0].get_xydata()
    np.testing.assert_allclose(path, [[0, 0], [0.5, -1], [0.75, -1.5]])
    assert [node.value for node in graph.parameters] == [0, 0]


def test_a_diverging_or_resting_path_leaves_the_surface_in_view():
    for settings in [{"optimizer": tg.SGD(1e9), "epochs": 100}, {"start": (1, -2)}]:
        assert 1 < np.ptp(viz.plot_loss_surface(bowl(), resolution=9, **settings).get_xlim()) < 100


def test_the_path_ends_where_the_gradient_is_infinite():
    graph = tg.Graph(tg.Sum(tg.Parameter("w", [0.0, 1.0]) ** 0.5))
    assert viz.plot_loss_surface(graph, resolution=9).lines[0].get_xydata().tolist() == [[0, 1]]


def test_confusion_rows_are_actual_and_columns_predicted():
    ax = viz.plot_confusion_matrix(["a", "a", "a", "b"], ["a", "b", "b", "b"])
    assert ax.images[0].get_array().tolist() == [[1, 2], [0, 1]]


def test_curves_follow_the_positive_class_and_skip_absent_ones():
    assert "1: area 0.750" in texts(viz.plot_roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]))
    p = [[0.8, 0.1, 0.1], [0.1, 0.1, 0.8]]
    shown = viz.plot_roc(["c", "a"], p, classes=["c", "b", "a"]).get_legend().texts
    assert [text.get_text() for text in shown] == ["c: area 1.000", "a: area 1.000", "guessing"]


def test_two_plots_on_one_axes_share_a_legend():
    ax = viz.plot_op(tg.Tanh, ax=viz.plot_op(tg.Sigmoid))
    assert [text.get_text() for text in ax.get_legend().texts][::2] == ["Sigmoid(x)", "Tanh(x)"]


def test_borderline_rows_are_named():
    ax = viz.plot_predictions([0, 1, 0, 1], [0.1, 0.45, 0.6, 0.95], rows=[11, 12, 13, 14])
    assert [text.get_text() for text in ax.texts] == ["row 12: 0.45", "row 13: 0.60"]
    assert "2 wrong at 0.5" in ax.get_title()


def test_the_boundary_lies_where_the_classes_tie():
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    boundary = viz.plot_decision_boundary(model, X, y).collections[0].get_paths()[0].vertices
    np.testing.assert_allclose(model.predict_proba(boundary), 0.5, atol=1e-3)


def test_densities_integrate_to_one_on_the_most_telling_feature():
    ax = viz.plot_densities(GAUSSIAN)
    assert ax.get_xlabel() == r"\$\nope\$"
    areas = [np.trapezoid(line.get_ydata(), line.get_xdata()) for line in ax.lines]
    assert areas == pytest.approx([1, 1], abs=1e-3)


@pytest.mark.parametrize("model", [MultinomialNB(), LogisticRegression()])
def test_telling_words(model):
    ax = viz.plot_telling_words(spam_filter(model), top=1)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["lunch", "win"]
    assert [text.get_text() for text in ax.get_legend().texts] == [r"\$\nope\$", "_a"]
    assert len({bar.get_hatch() for bar in ax.patches}) == 2  # for greyscale


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda: viz.plot_loss(GAUSSIAN), "no loss_curve_"),
        (lambda: viz.plot_op(tg.BCE), "all but one"),
        (lambda: viz.plot_op(tg.Softmax), "elementwise"),
        (lambda: viz.plot_loss_surface(bowl(), over=["_a", "w"]), "no Parameter 'w'"),
        (lambda: viz.plot_loss_surface(bowl(), over=["_a", "_a"]), "two different"),
        (lambda: viz.plot_loss_surface(bowl(), {}, tg.SGD(lambda step: 0.1 - step)), "learning_rate"),
        (lambda: viz.plot_roc(y, P, positive="b"), "the classes are"),
        (lambda: viz.plot_roc([0, 1, 2], [0.1, 0.2, 0.3]), "which of the 3"),
        (lambda: viz.plot_roc(y, P[:3]), "don't fit"),
        (lambda: viz.plot_decision_boundary(GAUSSIAN, X[:, :1], y), "two features"),
        (lambda: viz.plot_densities(GAUSSIAN, "height"), "no feature 'height'"),
        (lambda: viz.plot_telling_words(GAUSSIAN), "feature_log_prob_"),
    ],
)
def test_bad_input_names_its_cause(plot, message):
    with pytest.raises(ValueError, match=message):
        plot()


def test_a_low_threshold_does_not_make_sure_rows_borderline():
    actual, p = [0, 0, 0, 1, 1], [0.001, 0.02, 0.08, 0.15, 0.9]
    assert "borderline: 2 of 5" in texts(viz.plot_predictions(actual, p, threshold=0.1))
    assert "borderline: 4 of 5" in texts(viz.plot_predictions(actual, p, threshold=0.1, margin=0.2))


def test_the_largest_weight_is_shown_even_if_it_is_negative():
    model = LogisticRegression().fit(np.eye(3), ["a", "b", "c"])
    model.coef_ = np.array([[-3.0, 1, 0], [0.5, 0, 0], [0.5, 0, 2]])
    ax = viz.plot_telling_words(model, ["length", "depth", "mass"], top=1)
    assert (ax.get_yticklabels()[0].get_text(), ax.patches[0].get_width()) == ("length", -3.5)
    assert ax.get_xlim()[0] < -3.5


def test_the_weights_of_two_classes_keep_their_signs():
    model = LogisticRegression().fit(np.eye(2), ["no", "yes"])
    model.coef_ = np.array([[-0.5, 2.0]])
    ax = viz.plot_telling_words(model, ["age", "fare"])
    assert [bar.get_width() for bar in ax.patches] == [-0.5, 2]
    assert "log-odds of “yes”" in ax.get_xlabel()


@pytest.mark.parametrize("model", [models.MultinomialNB(), models.BernoulliNB(), MultinomialNB(alpha=1e-9)])
def test_a_word_seen_twice_in_thousands_of_rows_is_not_telling(model):
    rows = ["good fine"] * 3000 + ["thanks fine"] * 100 + ["thanks"] * 20 + ["fine"] * 20 + ["fluke"] * 2
    pipeline = make_pipeline(models.BagOfWords(), model).fit(rows, ["big"] * 3100 + ["small"] * 42)
    assert [word.get_text() for word in viz.plot_telling_words(pipeline, top=1).get_yticklabels()] == [
        "good",
        "thanks",
    ]


def test_the_bell_curve_passes_over_a_column_of_two_values():
    random, labels = np.random.default_rng(0), np.arange(60) % 2
    columns = np.column_stack([labels ^ (np.arange(60) < 4), labels + random.normal(size=60)])
    assert viz.plot_densities(models.GaussianNB().fit(columns, labels)).get_xlabel() == "x1"
    scaled = make_pipeline(StandardScaler(), models.GaussianNB()).fit(columns, labels)
    assert viz.plot_densities(scaled, None, columns, labels).get_xlabel() == "x1"


def test_letters_come_from_another_font_or_else_from_the_browser(recwarn):
    other_font = viz.plot_confusion_matrix(["𝒜", "b"], ["𝒜", "b"])  # matplotlib's STIX has it
    assert other_font.data_url().startswith("data:image/png")
    no_font = viz.plot_confusion_matrix(["𰻞", "b"], ["𰻞", "b"])
    if no_font.data_url().startswith("data:image/png"):
        pytest.skip("a font here has even this letter")
    assert ">𰻞<" in base64.b64decode(no_font.data_url().split(",")[1]).decode()
    assert not recwarn.list
    no_font.png()
    assert ["No installed font has" in str(each.message) for each in recwarn.list] == [True]


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (old := tmp_path / "plot.svg").write_text("kept")
    ax = viz.plot_loss([3, 2, 1])
    ax.set_title(r"$\nope$")
    with pytest.raises(ValueError, match="nope"):
        ax.save(old)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_an_op_whose_domain_is_a_function_has_a_curve():
    class Positive(tg.Exp):
        domain = {"x": np.abs}

    x, y = viz.plot_op(Positive).lines[0].get_data()
    np.testing.assert_allclose(y, np.exp(x))
