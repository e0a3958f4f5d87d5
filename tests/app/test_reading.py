"""A column is read in one way, which training decides and the model file keeps."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tinygraph.app.dataset import load_dataset
from tinygraph.app.learning.adapting import load_model
from tinygraph.app.learning.predicting import predict_file
from tinygraph.app.learning.training import train
from tinygraph.app.options import ReadOptions
from tinygraph.models import load, save

RELEASED = sorted((Path(__file__).parent / "fixtures").glob("version_*/*.tg"))

# Column -> its training cells, and then further cells that a new file may hold.
COLUMNS = {
    "count": (["12", "700", "3400"], ["1.5", "2.125", "2,125", "2,5", "1,250,000", "007"]),
    "ratio": (["0.5", "1.125", "7.25"], ["3", "1,125", "2,5", "1e3", "1.250.000", "inf"]),
    "price": (["1.250.000", "90.000", "500"], ["120.000", "1.5", "1,5", "1,500"]),
    "mass": (["70 kg", "82,5 kg", "61 KG"], ["75", "132 lb", "1,250 kg", "70000", ">90 kg"]),
    "wage": (["12.50", "980.25", "4100"], ["1.250", "1,250", "850,5", "9.125.000", "75,125"]),
    "version": (["3.1", "3.10", "4.x"], ["3.100", "3", "True", "4.X"]),
}
NEW_ROWS = st.tuples(
    *(st.sampled_from([*seen * 4, *unseen, "", "NA", "oops"]) for seen, unseen in COLUMNS.values())
)


def write(path, rows, sep=","):
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=sep).writerows(rows)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("reading"), np.random.default_rng(0)
    columns = [random.choice(seen, 60) for seen, _ in COLUMNS.values()]
    write(folder / "train.csv", [[*COLUMNS, "label"], *zip(*columns, "ab" * 30, strict=True)])
    save(train(load_dataset(folder / "train.csv", "label"), C=1e-3).pipeline, folder / "m.tg")
    return folder


@pytest.mark.slow
@settings(max_examples=60)
@given(st.lists(NEW_ROWS, min_size=2, max_size=3), st.sampled_from(",;"))
def test_a_prediction_or_a_refusal_never_depends_on_other_rows(folder, rows, sep):
    model = load_model(folder / "m.tg")

    def answers_to(rows):
        try:
            return predict_file(model, write(folder / "new.csv", [COLUMNS, *rows], sep), ReadOptions())[0].p_a
        except ValueError as error:
            assert "on line" in str(error) and "--" in str(error)
            return None

    alone, together = [answers_to([row]) for row in rows], answers_to(rows)
    if any(answer is None for answer in alone):
        assert together is None
    else:
        assert together.tolist() == pytest.approx(pd.concat(alone).tolist(), rel=1e-12)


def test_python_reads_text_as_the_command_does(folder):
    table = pd.read_csv(folder / "train.csv", dtype=str)
    predictions, _ = predict_file(load_model(folder / "m.tg"), folder / "train.csv", ReadOptions())
    np.testing.assert_allclose(load(folder / "m.tg").predict_proba(table)[:, 0], predictions.p_a)


@pytest.mark.parametrize(
    ("column", "cells", "options"),
    [
        ("count", ["120.000"], {}),
        ("count", ["2,125", "2,5"], {}),
        ("wage", ["1.250", "850,5"], {}),
        ("wage", ["1,250", "850.5"], {}),
        ("price", ["900,000"], {}),
        ("price", ["850.5", "1.125"], {}),
        ("ratio", ["1.125", "7.25"], {"decimal": ","}),
    ],
)
def test_a_cell_that_may_be_in_another_style_than_training_asks(column, cells, options, folder):
    first = {name: seen[0] for name, (seen, _) in COLUMNS.items()}
    path = write(folder / "new.csv", [COLUMNS, *((first | {column: cell}).values() for cell in cells)])
    with pytest.raises(ValueError, match=f"'{column}', '{cells[0]}' on line 2.*--decimal"):
        predict_file(load_model(folder / "m.tg"), path, ReadOptions(**options))


def test_a_file_saved_with_decimal_commas_predicts_like_the_training_file(run):
    table = pd.DataFrame({"fare": [7.925, 13, 512.3292, 8.05] * 9, "label": list("aaba") * 9})
    table.to_csv("points.csv", index=False)
    table.to_csv("commas.csv", index=False, sep=";", decimal=",")
    table[:1].to_csv("alone.csv", index=False, sep=";", decimal=",")
    run("train points.csv --target label --out m.tg")
    expected = run("predict m.tg points.csv").out
    assert run("predict m.tg commas.csv").out == expected
    assert run("predict m.tg alone.csv").out.splitlines() == expected.splitlines()[:2]


def test_thousands_marks_in_a_new_file_are_told_by_size(run):
    Path("plain.csv").write_text("pay,label\n" + "45000,a\n130000,b\n" * 9)
    Path("marked.csv").write_text("pay;label\n" + "45,000;a\n130.000;b\n" * 9)
    run("train plain.csv --target label --out m.tg")
    assert run("predict m.tg marked.csv") == run("predict m.tg plain.csv")


def test_the_model_remembers_what_counts_as_blank(run):
    table = pd.DataFrame({"age": [-999, 20.5, 30, 60, 70] * 8, "label": list("aaabb") * 8})
    table.to_csv("train.csv", index=False)
    run("train train.csv --target label --missing -999 --out m.tg")
    Path("new.csv").write_text("age\nNA\n-999\n-999.0\n")
    (chance,) = set(run("predict m.tg new.csv").csv().p_a)
    assert load("m.tg").predict_proba(table)[0, 0] == pytest.approx(chance)


def test_true_and_false_are_one_and_zero_only_in_a_column_of_those(run):
    Path("train.csv").write_text("smokes,age,label\n" + "1,60,a\n0,50,b\n" * 9)
    run("train train.csv --target label --out m.tg")
    Path("digits.csv").write_text("smokes,age\n1,55\n0,55\n,55\n")
    Path("words.csv").write_text("smokes,age\nTRUE,55\nfalse,55\n,55\n")
    assert run("predict m.tg words.csv") == run("predict m.tg digits.csv")
    words, digits = (load("m.tg").predict_proba(pd.read_csv(name)) for name in ("words.csv", "digits.csv"))
    assert words.tolist() == digits.tolist()
    Path("age.csv").write_text("smokes,age\n1,TRUE\n")
    assert "--missing 'TRUE'" in run("predict m.tg age.csv").err


def test_a_released_model_goes_on_taking_a_word_for_a_blank(tmp_path):
    saved = next(path for path in RELEASED if path.stem == "codes")
    model, table = load_model(saved), pd.read_csv(saved.with_suffix(".csv"), dtype=str).iloc[[0, 0]]
    number = next(name for name, kind in model[0].kinds.items() if kind == "number")
    table.assign(**{number: ["heavy", "NA"]}).to_csv(tmp_path / "new.csv", index=False)
    predictions, notes = predict_file(model, tmp_path / "new.csv", ReadOptions())
    assert predictions.p_yes.nunique() == 1 and "words count as blank" in notes[0]


def test_explain_reads_only_its_own_row(run):
    Path("train.csv").write_text("mass,label\n" + "60 kg,a\n90 kg,b\n" * 9)
    run("train train.csv --target label --out m.tg")
    Path("new.csv").write_text("mass\n61 kg\n132 lb\n")
    assert [run(f"explain m.tg new.csv --row {row}").code for row in (1, 2)] == [0, 1]


@pytest.mark.parametrize("saved", RELEASED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file_predicts_as_it_did_even_once_saved_again(saved, tmp_path):
    expected = pd.read_csv(saved.with_suffix(".predicted.csv"))
    table = saved.with_name(f"{'people' if saved.stem.startswith('people') else saved.stem}.csv")
    save(load(saved), tmp_path / "again.tg")
    for path in (saved, tmp_path / "again.tg"):
        predictions, _ = predict_file(load_model(path), table, ReadOptions())
        assert predictions.prediction.tolist() == expected.prediction.tolist()
        np.testing.assert_allclose(predictions.p_yes, expected.p_yes, rtol=1e-8)
