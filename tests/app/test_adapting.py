import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from tinygraph import models
from tinygraph.app.dataset.reading import read_columns
from tinygraph.app.learning.adapting import with_columns
from tinygraph.app.learning.evaluation import classify
from tinygraph.app.notes import Notes
from tinygraph.app.options import ReadOptions

IRIS, SPECIES = load_iris(return_X_y=True, as_frame=True)
MIXED = IRIS.assign(colour=np.array(["red", "blue", "red"])[SPECIES], tall=SPECIES > 0)
COUNTS = np.random.default_rng(0).poisson(np.eye(3)[SPECIES])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "X"),
    [
        (make_pipeline(StandardScaler(), models.LogisticRegression()), IRIS),
        (make_pipeline(StandardScaler(with_std=False), models.LogisticRegression()), IRIS.to_numpy()),
        (make_pipeline(MinMaxScaler(), models.GaussianNB()), IRIS.to_numpy()),
        (models.GaussianNB(), IRIS),
        (models.LogisticRegression(), IRIS.to_numpy()),
        (models.MultinomialNB(), COUNTS),
        (models.CategoricalNB(), COUNTS),
        (models.CategoricalNB(), MIXED[["colour"]].to_numpy()),
        (models.MixedNB(), MIXED),
    ],
)
def test_a_model_from_python_predicts_the_same_from_named_columns(model, X):
    adapted = with_columns(model.fit(X, SPECIES))
    table = pd.DataFrame(X, columns=list(adapted[0].kinds)).iloc[:, ::-1]
    np.testing.assert_allclose(adapted.predict_proba(table), model.predict_proba(X))
    assert models.explain(adapted, table[:1]).prediction == model.predict(X[:1])[0]
    assert len(adapted.predict(adapted[0].examples_)) >= 1
    assert with_columns(adapted) is adapted


def test_a_threshold_is_kept():
    model = models.ThresholdPipeline([("model", models.GaussianNB())], positive=2, threshold=0)
    assert set(classify(with_columns(model.fit(IRIS, SPECIES)), IRIS)[0]) == {2}


def test_starting_values_lie_among_the_data():
    for column in with_columns(models.GaussianNB().fit(IRIS, SPECIES))[0].columns_:
        assert abs(column.typical - IRIS[column.name].mean()) < IRIS[column.name].std() / 2


def test_a_text_model_gets_one_column_and_an_example_for_each_class():
    model = make_pipeline(models.BagOfWords(), models.MultinomialNB())
    adapted = with_columns(model.fit(["win a big cash prize", "see you at lunch today"], ["spam", "ham"]))
    assert adapted.predict(adapted[0].examples_).tolist() == ["ham", "spam"]
    assert "cash" in [term.name for term in models.explain(adapted, {"text": "cash"}).terms]


def test_a_file_without_a_classifier_is_refused():
    with pytest.raises(ValueError, match="no classifier"):
        with_columns(models.BagOfWords().fit(["some words"]))


def test_a_yes_no_column_takes_true_and_false():
    model = models.MixedNB().fit(MIXED, SPECIES)
    adapted = with_columns(model)
    cells = read_columns(adapted[0], MIXED.astype(str), ReadOptions(), Notes())
    np.testing.assert_allclose(adapted.predict_proba(cells), model.predict_proba(MIXED))
