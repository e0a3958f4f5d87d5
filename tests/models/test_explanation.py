import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from tinygraph.models import (
    BagOfWords,
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    LogisticRegression,
    MixedNB,
    MLPClassifier,
    MultinomialNB,
    explain,
)

pytestmark = pytest.mark.filterwarnings("ignore::tinygraph.models.WrongVariantWarning")

EMAILS = ["mua ngay giảm giá", "giảm giá đặc biệt hôm nay", "hôm nay trời đẹp quá", "hôm nay đi chơi không"]
KINDS = ["spam", "spam", "ham", "ham"]
TABLE = pd.DataFrame({"age": [20.0, 25, 60, 50], "pay": [3, 1, 9, 7], "town": ["a", "b", "b", "b"]})


def working(explanation):
    return {term.name: term.working for term in explanation.terms}


@pytest.mark.parametrize(
    "model",
    [
        MultinomialNB(),
        ComplementNB(),
        ComplementNB(norm=True),
        BernoulliNB(),
        GaussianNB(),
        CategoricalNB(),
        MixedNB(),
    ],
)
@pytest.mark.parametrize("max_terms", [None, 5, 0])
def test_terms_add_up_to_the_models_own_scores(model, max_terms):
    X = np.random.default_rng(0).poisson(1, (30, 40))
    explanation = model.fit(X, np.arange(30) % 3).explain(X[0], max_terms=max_terms)
    assert_allclose(np.sum([term.scores for term in explanation.terms], axis=0), explanation.scores)
    assert_allclose(explanation.scores, model.predict_joint_log_proba(X[:1])[0])
    assert_allclose(explanation.probabilities, model.predict_proba(X[:1])[0])
    assert explanation.prediction == model.predict(X[:1])[0]
    assert len(explanation.terms) == max_terms + 2 if max_terms is not None else len(explanation.terms) > 20


def test_the_four_emails_by_hand():
    multinomial = make_pipeline(BagOfWords(), MultinomialNB()).fit(EMAILS, KINDS)
    explanation = explain(multinomial, "hôm nay giảm giá")
    assert working(explanation) == {
        "prior": ["2/4", "2/4"],
        "giá": ["1/24", "3/24"],
        "giảm": ["1/24", "3/24"],
        "hôm": ["3/24", "2/24"],
        "nay": ["3/24", "2/24"],
    }
    steps = dict(explanation.steps)
    assert float(steps["evidence"][0]) == pytest.approx((9 + 36) / 24**4 / 2, rel=1e-3)
    assert steps["posterior"] == ["0.2", "0.8"]
    assert working(explain(multinomial, ["mua mua"]))["mua"] == ["(1/24)^2", "(2/24)^2"]
    assert explain(multinomial, "").probabilities == [0.5, 0.5]

    explanation = explain(make_pipeline(BagOfWords(), BernoulliNB()).fit(EMAILS, KINDS), "hôm nay giảm giá")
    assert working(explanation)["mua"] == ["3/4", "2/4"]
    assert explanation.probabilities[1] == pytest.approx(0.9)


def test_every_form_of_a_row():
    X = TABLE[["age", "pay"]]
    model = MultinomialNB().fit(X, KINDS)
    rows = [[20, 3], np.array([20, 3]), [[20, 3]], X.iloc[0], X.iloc[0, ::-1], {"pay": 3, "age": 20}]
    assert all(model.explain(row) == model.explain(X[:1]) for row in rows)
    unnamed = MultinomialNB().fit(X.to_numpy(), KINDS)
    for row in (sparse.csr_matrix(X)[0], sparse.csr_array(X)[0], X.iloc[0], (20, 3)):
        assert unnamed.explain(row, ["age", "pay"]) == model.explain(X[:1])
    with pytest.raises(ValueError, match="one row, not 4"):
        model.explain(X)
    with pytest.raises(ValueError, match="1 feature names for 2"):
        model.explain(X[:1], ["age"])


def test_mixed_columns():
    model = MixedNB().fit(TABLE, KINDS)
    shown = working(model.explain([None, 2, "b"]))
    assert shown["age"] == ["missing"] * 2
    assert shown["pay"] == ["N(8, 1²)", "N(2, 1²)"]
    assert shown["town"] == ["3/4", "2/4"]
    assert working(model.explain([20, 2, "c"]))["town"] == ["unseen"] * 2
    blank = TABLE[:1].assign(age=pd.array([""], "string"))
    assert working(model.explain(blank))["age"] == ["missing"] * 2


def test_column_names_come_through_pipelines():
    encode = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["town"]))
    pipeline = make_pipeline(encode, make_pipeline(StandardScaler(), LogisticRegression())).fit(TABLE, KINDS)
    explanation = explain(pipeline, TABLE.iloc[2])
    assert {"standardscaler__age", "onehotencoder__town_b"} < set(working(explanation))
    assert_allclose(explanation.scores, pipeline.decision_function(TABLE[2:3]))
    nameless = make_pipeline(FunctionTransformer(np.log), GaussianNB()).fit([[1], [2], [5], [7]], KINDS)
    assert list(working(explain(nameless, [2]))) == ["prior", "x0"]


def test_thousands_of_features_fold_around_the_most_telling():
    X = np.ones((2, 5000))
    X[0, 1234] = 50
    explanation = MultinomialNB().fit(X, [0, 1]).explain(X[0])
    assert explanation.terms[1].name == "x1234"
    assert explanation.terms[-1].name == "4,980 other features"
    assert len(str(explanation).splitlines()) < 35
    assert dict(explanation.steps)["evidence"][0].startswith("exp(-4")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_network_calls_its_terms_what_they_are():
    X = TABLE[["age", "pay"]]
    network = MLPClassifier(5, "tanh", max_iter=1).fit(X, KINDS)
    assert network.explain(X[:1], max_terms=2).terms[-1].name == "3 other hidden units"
    assert network.explain(X[:1], max_terms=4).terms[-1].name == "1 other hidden unit"
    shallow = MLPClassifier((), max_iter=1).fit(X, KINDS).explain(X[:1], max_terms=1)
    assert shallow.terms[-1].name == "1 other feature"
    assert "hidden" not in shallow.formula


def test_users_text_stays_text():
    model = MultinomialNB().fit(np.eye(2), ["<script>", "[bold]:smile:"])
    explanation = model.explain([1, 1], ["<img src=x>", "a\x1b[2J\nb"])
    page, text = explanation._repr_html_(), str(explanation)
    assert "<script>" not in page and "&lt;img src=x&gt;" in page
    assert "[bold]:smile:" in text and r"a\x1b[2J\nb" in text


def test_labels_that_differ_by_an_invisible_character_look_different():
    model = MultinomialNB().fit(np.eye(2), ["spam", "spam\u200b"])
    assert r"spam\u200b" in str(model.explain([1, 1]))
