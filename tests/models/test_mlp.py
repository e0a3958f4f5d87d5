import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import tinygraph as tg
from tinygraph.fast import parallel
from tinygraph.models import MLPClassifier

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
MOONS = datasets.make_moons(200, noise=0.2, random_state=0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("centre", "width"), [(2000, 1), (1e9, 100), (1e-9, 1e-10)])
def test_unscaled_input(centre, width, form):
    x = np.linspace(centre - width, centre + width, 40)
    assert MLPClassifier().fit(form(x[:, None]), x > centre).score(x[:, None], x > centre) >= 0.95


@pytest.mark.slow
def test_digits():
    splits = StratifiedShuffleSplit(4, test_size=0.25, random_state=0)
    assert cross_val_score(MLPClassifier(), *datasets.load_digits(return_X_y=True), cv=splits).mean() >= 0.965


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic"])
@pytest.mark.parametrize(("solver", "rate"), [("adam", 0.02), ("sgd", 0.3)])
def test_two_hidden_layers_learn_a_curve(activation, solver, rate):
    model = MLPClassifier((16, 8), activation, solver=solver, learning_rate_init=rate, batch_size=20, tol=0)
    assert model.set_params(max_iter=120, n_iter_no_change=120).fit(*MOONS).score(*MOONS) > 0.93


def test_the_seed_decides_the_model():
    first, again, other = (MLPClassifier(5, max_iter=3, random_state=s).fit(*MOONS) for s in (1, 1, 2))
    assert first.loss_curve_ == again.loss_curve_ != other.loss_curve_


@pytest.mark.parametrize("hidden", [(4, 3), ()])
def test_the_graph_is_the_model_on_raw_columns(hidden):
    X, y = MOONS[0] * [1, 1000] + 50, MOONS[1]
    model = MLPClassifier(hidden, alpha=2, max_iter=5).fit(X, y)
    trace = model.graph_.trace(X=X, y=y)
    np.testing.assert_allclose(trace.values["p"], model.predict_proba(X)[:, 1])
    next_epoch = MLPClassifier(hidden, alpha=2, max_iter=6).fit(X, y).loss_curve_[-1]
    assert trace.values["L"] == pytest.approx(next_epoch)
    assert trace.values["L"] > log_loss(y, trace.values["p"])


def test_early_stopping_keeps_the_best_epoch():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 20)), random.integers(2, size=100)
    options = {"early_stopping": True, "validation_fraction": 0.3, "learning_rate_init": 0.01}
    model = MLPClassifier(**options).fit(X, y)
    best = int(np.argmin(model.validation_losses_)) + 1
    assert best < model.n_iter_ < 50
    np.testing.assert_array_equal(
        model.coefs_[0], MLPClassifier(max_iter=best, **options).fit(X, y).coefs_[0]
    )


def test_a_column_that_was_constant_has_no_say():
    X = np.column_stack([MOONS[0], np.full(200, 7.0)])
    model = MLPClassifier(5, max_iter=5).fit(X, MOONS[1])
    np.testing.assert_allclose(model.predict_proba(X + np.array([0, 0, 1e6])), model.predict_proba(X))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_column_that_varies_by_rounding_alone_is_constant(dtype):
    X, y = datasets.load_wine(return_X_y=True)
    constant = np.c_[X, [0.3] * len(X)].astype(dtype)
    rounded = constant.copy()
    rounded[0, -1] = np.nextafter(dtype(0.3), 1)
    ours, expected = (MLPClassifier(max_iter=20).fit(each, y) for each in (rounded, constant))
    np.testing.assert_allclose(ours.predict_proba(rounded), expected.predict_proba(constant))


def test_a_row_alone_is_as_in_a_batch_beside_a_narrow_column():
    X, y = datasets.load_wine(return_X_y=True)
    X = np.c_[X, 0.3 + 1e-14 * y]
    model = MLPClassifier(max_iter=20).fit(X, y)
    alone = np.vstack([model.predict_proba([row]) for row in X])
    np.testing.assert_allclose(alone, model.predict_proba(X), atol=1e-12)


def test_scikit_learns_settings_and_attributes():
    X, y = MOONS
    options = {"activation": "identity", "shuffle": False, "batch_size": 50, "learning_rate_init": 0.02}
    model = MLPClassifier((4, 3), **options).fit(X, y)
    log_odds = np.diff(model.predict_log_proba([[0, 0], [1, 2], [2, 4]])).ravel()
    assert log_odds[1] == pytest.approx(log_odds.mean())
    assert (model.n_layers_, model.loss_) == (4, model.loss_curve_[-1])
    assert model.loss_ == pytest.approx(log_loss(y, model.predict_proba(X)), abs=0.02)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_reading_large_data_in_blocks_changes_nothing(form, monkeypatch):
    options = {"batch_size": 16, "max_iter": 3, "early_stopping": True}
    expected = MLPClassifier(5, **options).fit(*MOONS)
    monkeypatch.setattr(parallel, "BLOCK_CELLS", 100)
    np.testing.assert_allclose(
        MLPClassifier(5, **options).fit(form(MOONS[0]), MOONS[1]).coefs_[0], expected.coefs_[0]
    )


def test_divergence_is_reported():
    with pytest.warns(tg.DivergenceWarning):
        model = MLPClassifier(solver="sgd", learning_rate_init=1e100).fit(*MOONS)
    assert all(np.isfinite(weights).all() for weights in model.coefs_)


def test_the_explanation_adds_up():
    X, y = datasets.load_iris(return_X_y=True)
    model = MLPClassifier(30, max_iter=20).fit(X, y)
    shares = np.exp(np.sum([term.scores for term in model.explain(X[60]).terms], axis=0))
    np.testing.assert_allclose(shares / shares.sum(), model.predict_proba(X[60:61])[0])


@pytest.mark.parametrize(
    "options",
    [
        {"activation": "gelu"},
        {"solver": "lbfgs"},
        {"learning_rate": "adaptive", "solver": "sgd"},
        {"nesterovs_momentum": True, "solver": "sgd"},
        {"warm_start": True},
        {"batch_size": 0},
        {"alpha": -1},
        {"momentum": 2, "solver": "sgd"},
    ],
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        MLPClassifier(**options).fit(*MOONS)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    results = check_estimator(
        MLPClassifier(20, max_iter=60, learning_rate_init=0.02), on_fail=None, on_skip=None
    )
    assert [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"] == []
