import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.pipeline import make_pipeline

from tinygraph.models import CategoricalNB, LogisticRegression, TableEncoder, ThresholdPipeline, explain
from tinygraph.models.features.cells import cell_key, match_names
from tinygraph.models.features.formats import NumberFormat
from tinygraph.models.features.numbers import ParsedCells, parse_number

KINDS = {"age": "number", "sex": "category"}
PEOPLE = pd.DataFrame({"age": [10, 20, None, 60], "sex": ["male", " Male", "female", None], "id": range(4)})


def test_blanks_are_filled_and_categories_spread_out():
    encoder = TableEncoder(KINDS, encoding="plain")
    assert encoder.fit_transform(PEOPLE).tolist() == [
        [10, 1, 0, 0],
        [20, 1, 0, 0],
        [20, 0, 1, 0],
        [60, 0, 0, 1],
    ]
    assert encoder.get_feature_names_out().tolist() == ["age", "sex = male", "sex = female", "sex = (blank)"]
    new = pd.DataFrame({"SEX": ["other", "FEMALE"], "Age ": ["n/a", "7"]})
    assert encoder.transform(new).tolist() == [[20, 0, 0, 0], [7, 0, 1, 0]]


def test_scales_come_from_the_training_rows():
    encoder = TableEncoder({"x": "number", "flat": "number"}).fit(pd.DataFrame({"x": [1, 3], "flat": 0.1}))
    assert encoder.transform([{"x": 12, "flat": 0.1}]).tolist() == [[10, 0]]


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_do_not_matter(unit):
    np.testing.assert_allclose(
        TableEncoder({"x": "number"}).fit_transform({"x": [unit, 3 * unit]}), [[-1], [1]]
    )


def test_cells_can_be_handed_on_tidied():
    cells = TableEncoder(KINDS, encoding="cells").fit_transform(PEOPLE)
    assert cells.astype(object).where(cells.notna(), -1).to_numpy().tolist() == [
        [10, "male"],
        [20, "male"],
        [-1, "female"],
        [60, -1],
    ]
    categories = TableEncoder(KINDS, encoding="categories").fit_transform(PEOPLE)
    assert categories.to_numpy()[2:].tolist() == [["(blank)", "female"], ["60", "(blank)"]]


def test_text_and_many_categories_stay_sparse():
    table = pd.DataFrame({"code": range(200), "note": ["Hòa bình", None] * 100})
    assert sparse.issparse(TableEncoder({"code": "category"}).fit_transform(table))
    encoder = TableEncoder({"note": "text"}).fit(table)
    assert encoder.transform(["hoà hoà", None]).toarray().tolist() == [[0, 2], [0, 0]]


def test_a_column_that_varies_by_rounding_alone_is_not_scaled_up():
    assert abs(TableEncoder({"x": "number"}).fit_transform({"x": [0.3, 0.3, 0.1 + 0.2]})).max() < 1e-15


def test_bad_input_is_named():
    encoder = TableEncoder(KINDS).fit(PEOPLE)
    with pytest.raises(ValueError, match="named 'sex'"):
        encoder.transform(PEOPLE[["age"]])
    with pytest.raises(ValueError, match="'age', '15 kg' in row 1 has a unit"):
        encoder.transform({"age": ["1,5", "15 kg"], "sex": "male"})
    with pytest.raises(ValueError, match="'age', 'old' is not a number"):
        encoder.transform([{"age": "old", "sex": "male"}])


def test_examples_stand_only_for_classes_of_ten_rows():
    table = pd.DataFrame({"age": [*range(11), 77], "sex": ["f"] * 11 + ["m"]})
    assert TableEncoder(KINDS).fit(table, [0] * 11 + [1]).examples_ == [{"age": 5, "sex": "f"}]


def test_examples_hold_the_columns_own_categories():
    table = pd.DataFrame({"region": ["NA"] * 10 + ["EU"] * 11 + ["AS"] * 10 + ["eu"] * 10})
    encoder = TableEncoder({"region": "category"}).fit(table, [0] * 10 + [1] * 11 + [2] * 10 + [3] * 10)
    assert [row["region"] for row in encoder.examples_] == ["NA", "EU", "AS", "EU"]


def test_a_threshold_moves_the_decision_and_explanations_name_columns():
    plain = make_pipeline(TableEncoder(KINDS), LogisticRegression()).fit(PEOPLE, ["a", "a", "a", "b"])
    chances = plain.predict_proba(PEOPLE)[:, 1]
    careful = ThresholdPipeline(plain.steps, positive="b", threshold=chances[2])
    assert careful.predict(PEOPLE).tolist() == np.where(chances >= chances[2], "b", "a").tolist()
    assert careful.score(PEOPLE, careful.predict(PEOPLE)) == 1 > plain.score(PEOPLE, careful.predict(PEOPLE))
    assert "sex = female" in str(explain(careful, {"age": 3, "sex": "female"}))


@pytest.mark.parametrize(
    "same", [(" Yes", "YES.", "ｙｅｓ"), (1, 1.0, "1.0"), (None, np.nan, "N/A", " "), (True, "TRUE")]
)
def test_spellings_of_one_value(same):
    assert len(set(map(cell_key, same))) == 1


def test_different_values_and_names_stay_apart():
    assert len(set(map(cell_key, ["None", "", "1", "1.000", "1.5", "A+", "A-", "ma", "má"]))) == 9
    assert match_names(["a", "A", "body_mass", "x1.1"], ["A", "Body Mass", "x11"]) == {
        "A": "A",
        "body_mass": "Body Mass",
    }


@pytest.mark.parametrize("encoding", ["scaled", "cells"])
def test_set_output_gives_named_columns(encoding):
    table = PEOPLE.assign(note=["good day", "bad day", None, "good"]).set_axis([7, 5, 3, 1])
    encoder = TableEncoder(KINDS | {"note": "text"}, encoding=encoding).set_output(transform="pandas")
    for result in (encoder.fit_transform(table), encoder.transform(table)):
        assert result.columns.tolist() == encoder.get_feature_names_out().tolist()
        assert result.index.tolist() == [7, 5, 3, 1]


def test_an_unseen_category_is_the_average_one():
    encoder = TableEncoder({"plan": "category"}).fit({"plan": ["free"] * 3 + ["paid"]})
    assert encoder.transform(["gold", None, "paid"]).tolist() == [[0.75, 0.25], [0.75, 0.25], [0, 1]]


def test_a_few_blanks_in_training_make_no_evidence_of_a_new_category():
    plans, labels = ["free", "paid"] * 98 + [None] * 4, ["no"] * 180 + ["yes"] * 20
    model = make_pipeline(TableEncoder({"plan": "category"}, encoding="categories"), CategoricalNB())
    np.testing.assert_allclose(model.fit(plans, labels).predict_proba(["gold", None]), [[0.9, 0.1]] * 2)


def test_a_numbers_format_is_learnt_once():
    encoder = TableEncoder({"pay": "number"}, encoding="plain").fit(["1.250.000 €", "90.000 €"])
    assert encoder.transform(["120.000 €", "7,5"]).tolist() == [[120_000], [7.5]]


@given(
    st.floats(-1e9, 1e9).map(lambda value: round(value, 3)),
    st.sampled_from(["7", "7.5", "7,5", "1.250.000", "1,250,000.5", "5%", "5k", "5 kg", "$5", "5 ₫"]),
)
def test_a_format_reads_what_it_writes(value, cell):
    number_format = NumberFormat.learn(ParsedCells(pd.Series([cell])))
    text = pd.Series([number_format.write(value)])
    assert number_format.read(ParsedCells(text), (0, abs(value)))[0] == pytest.approx(value, rel=1e-9)


@given(st.lists(st.from_regex(r"[+-]?[0-9]{0,4}[.,]?[0-9]{0,4}(e-?[0-9])?|inf|nan|1e999", fullmatch=True)))
def test_cells_parse_together_as_they_do_alone(cells):
    together = ParsedCells(pd.Series(cells, dtype="string"))
    for cell, value, code in zip(cells, together.values, together.codes, strict=True):
        np.testing.assert_equal((value, list(together.code_of)[code]), parse_number(cell))


def test_a_long_column_parses_alike_in_blocks_with_and_without_odd_cells():
    odd = ["+1.234", "1,234", "-0,5", "1.5e3", ".5", "inf", "3 kg", "n/a", None]
    cells = [*["12", "+1.234", ".5", "inf", None] * 30_000, *odd]
    parsed = ParsedCells(pd.Series(cells, dtype="string"))
    spellings = list(parsed.code_of)
    for at in range(-20, 20):
        np.testing.assert_equal((parsed.values[at], spellings[parsed.codes[at]]), parse_number(cells[at]))


def test_a_column_that_differs_by_rounding_is_constant():
    features = TableEncoder({"x": "number"}).fit_transform([0.3] * 9 + [0.1 + 0.2])
    assert abs(features).max() < 1e-15
    cells = np.float32([0.3] * 9 + [0.30000004])
    assert 0 < abs(TableEncoder({"x": "number"}).fit_transform(cells)).max() < 1e-7
