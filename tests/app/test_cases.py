"""Small, ordinary files that invite a confident wrong answer. They are made up, and are in cases/."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tinygraph.app.dataset import load_dataset
from tinygraph.app.dataset.splitting import hold_out, split_folds
from tinygraph.app.learning.catalog import CATALOG
from tinygraph.app.notes import Notes
from tinygraph.models import load

CASES = Path(__file__).parent / "cases"


@pytest.fixture
def train(run):
    """Train m.tg on a case, whose target is its last column."""
    shutil.copytree(CASES, ".", dirs_exist_ok=True)

    def train(name, options=""):
        (path,) = Path().glob(f"{name}.*")
        target = path.read_bytes().splitlines()[0].replace(b" ", b",").split(b",")[-1].decode()
        return run(f"train {path} --target {target} --out m.tg --json {options}")

    return train


@pytest.mark.parametrize(("name", "other", "p"), [("codes", "other", 0.89), ("dots", "million", 1)])
def test_a_row_is_read_as_in_training_whatever_stands_beside_it(name, other, p, train, run):
    train(name)
    alone, beside = (run(f"predict m.tg {name}_{new}.csv").csv() for new in ("alone", f"with_{other}"))
    assert alone.p_yes[0] == beside.p_yes[0] == pytest.approx(p, abs=0.01)


@pytest.mark.parametrize(
    ("name", "new", "words"),
    [
        ("units", "units_new.csv", ["'weight'", "'132 lb' on line 2", "kg", "--missing"]),
        ("formulas_train", "formulas_new.xlsx", ["'ratio'", "line 2", "no saved value", "--drop"]),
    ],
)
def test_a_new_cell_that_cannot_be_read_is_refused(name, new, words, train, run):
    train(name)
    for command in ("predict", "explain"):
        code, out, err = run(f"{command} m.tg {new}")
        assert (code, out) == (1, "") and all(word in err for word in words)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("trailing_minus", ["'balance'", "'99.71-' on line 2", "--missing"]),
        ("millions", ["'revenue'", "'492000' on line 7", "--missing"]),
        ("gravity_typo", ["'gravity'", "'1.025' on line 2", "--decimal"]),
    ],
)
def test_a_training_cell_that_cannot_be_read_is_refused(name, words, train):
    code, _, err = train(name)
    assert code == 1 and all(word in err for word in words)


@pytest.mark.parametrize(
    ("name", "options", "accuracy"),
    [
        ("lakh", "", 0.97),
        ("gravity_typo", "--decimal .", 0.97),
        ("thousands", "", 0.97),
        ("sparse_remarks", "", 0.97),
        ("genotypes", "", 1),
        ("genotypes", "--categorical genotype", 1),
        ("region_na", "", 1),
        ("informative_blank", "", 0.93),
        ("post", "", 0.9),
        ("branch_codes", "", 0.875),
        ("emoji", "", 1),
    ],
)
def test_a_file_that_is_read_rightly_can_be_learnt(name, options, accuracy, train):
    assert train(name, options).json()["accuracy"] >= accuracy


def test_an_assumed_mark_is_named(train):
    assert "'130,000' in 'salary' as 130000" in train("thousands").json()["notes"][0]


def test_spaces_separate_cells(train):
    summary = train("spaces").json()
    assert (summary["rows"], summary["kinds"]) == (30, {"x1": "number", "x2": "number"})


def test_a_limit_counts_as_its_number(train, run):
    train("censored")
    result = run("predict m.tg censored_new.csv")
    assert result.csv().p_yes[1] >= 0.999 and "'>200' on line 3" in result.err


@pytest.mark.parametrize("model", CATALOG)
def test_a_blank_or_new_category_is_no_evidence(model, train, run):
    train("blank_category", f"--model {model} --drop amount")
    Path("new.csv").write_text('channel\n""\npigeon\n')
    result = run("predict m.tg new.csv")
    # ComplementNB has no prior, so no evidence means even odds.
    assert result.csv().p_yes.max() <= (0.5 if model == "complement" else 0.15)
    assert "channel (1)" in result.err and "'pigeon'" in result.err


def test_pandas_index_is_left_out(train):
    assert train("index_leak").json()["left_out"] == {"column 1": "row numbers"}


@pytest.mark.parametrize(("yes", "no"), [("True", "False"), ("TRUE", "FALSE"), ("1.0", "0.0")])
def test_labels_have_their_own_type_in_python_and_their_spelling_elsewhere(yes, no, train, run):
    path = Path("bool_label.csv")
    path.write_text(path.read_text().replace("True", yes).replace("False", no))
    assert train("bool_label", f"--positive {yes} --threshold 0.4").json()["classes"] == [no, yes]
    table, model = pd.read_csv(path), load("m.tg")
    assert model.score(table, table.y) > 0.9
    expected = np.where(model.predict(table), yes, no).tolist()
    assert run("predict m.tg bool_label.csv").csv().prediction.tolist() == expected


def test_words_are_the_same_in_any_encoding(train, run):
    train("cp1251_train")
    assert run("predict m.tg cp1251_new_utf8.csv").csv().prediction.tolist() == ["neg", "pos", "pos", "neg"]


@pytest.mark.parametrize(
    ("name", "new", "words"),
    [
        ("reviews", "reviews_unknown", ["no known word", ": 3", "'terrible and broken' on line 3"]),
        ("range", "range_new", ["'age'", ": 2", "'340' on line 3", "'-999' on line 5"]),
    ],
)
def test_rows_that_the_model_knows_nothing_about_are_named(name, new, words, train, run):
    train(name)
    code, _, err = run(f"predict m.tg {new}.csv")
    assert code == 0 and all(word in err for word in words)


def test_a_column_that_gives_the_label_away_is_named(train):
    (note,) = [note for note in train("target_copy").json()["notes"] if "away" in note]
    assert "--drop 'churn_value'" in note
    assert not any("away" in note for note in train("informative_blank").json()["notes"])


def test_copies_of_a_row_fall_on_one_side_of_a_split():
    data = load_dataset(CASES / "duplicates.csv", "label")
    texts = data.cells["text"].to_numpy()
    held_out = hold_out(data.labels, 0, data.originals, Notes())
    for tested in [held_out, *split_folds(data.labels, 0, data.originals, Notes())]:
        assert tested.sum() == 36 and set(texts[tested]).isdisjoint(texts[~tested])


def test_a_western_code_page_predicts_as_utf_8_does(train, run):
    run("train italian_utf8.csv --target Esito --out m.tg")
    guessed = run("predict m.tg italian_new_1252.csv")
    assert guessed.out == run("predict m.tg italian_new_utf8.csv").out and len(guessed.csv()) == 100


def test_a_surveys_questions_are_its_names(train, run):
    summary = run("train survey.csv --target Gender --out m.tg --json").json()
    assert (summary["rows"], summary["classes"]) == (40, ["Female", "Male"])
    assert summary["features"] == ["Do you smoke?", "Do you cycle?"]
    assert len(run("predict m.tg survey.csv").csv()) == 40


@pytest.mark.parametrize("mark", ["-", "—", "nil", "*", "heavy", "#DIV/0!", "inf"])
def test_a_mark_among_numbers_is_blank_only_if_training_saw_it(mark, train, run):
    Path("new.csv").write_text((CASES / "debt_new.csv").read_text().replace("-", mark), "utf-8")
    train("debt")
    code, out, err = run("predict m.tg new.csv")
    assert (code, out) == (1, "") and f"'{mark}' on line 3" in err and f"--missing '{mark}'" in err
    assert run(f"predict m.tg new.csv --missing '{mark}'").csv().prediction.tolist() == ["ok", "late"]
    with pytest.raises(ValueError, match="'debt'"):
        load("m.tg").predict(pd.read_csv("new.csv"))

    Path("debt.csv").write_text((CASES / "debt.csv").read_text() + f"{mark},ok\n", "utf-8")
    train("debt")
    assert len(run("predict m.tg new.csv").csv()) == 2
    Path("new.csv").write_text("debt\nNA\nn/a\nNULL\nunknown\n")
    assert len(run("predict m.tg new.csv").csv()) == 4
    Path("new.csv").write_text("debt\nlots\n")
    assert "--missing 'lots'" in run("predict m.tg new.csv").err


@pytest.mark.parametrize(
    ("last", "answers"),
    [
        ("Total,N,90,3,30", 3),
        ("Total,,90,,30", 3),
        ("TOTAL,N,100,9,41", 3),
        ("Total,,100,6,60", 2),
        ("Total,All,100,6,30", 2),
    ],
)
def test_a_last_row_called_total_is_skipped_only_if_it_adds_up(last, answers, train, run):
    assert train("firms").json()["rows"] == len(pd.read_csv("firms.csv"))
    Path("new.csv").write_text((CASES / "firms_new.csv").read_text().replace("Total,N,90,3,30", last))
    assert len(run("predict m.tg new.csv").csv()) == answers


def test_equal_rows_are_not_called_duplicates(run, public_data):
    shutil.copy(public_data / "titanic_train.csv", "titanic.csv")
    notes = run("train titanic.csv --target survived --json").json()["notes"]
    assert any(note.startswith("111 rows equal another in the columns used") for note in notes)


def test_chinese_reviews_are_learnt_by_their_pairs_of_characters(run):
    random = np.random.default_rng(0)
    verdicts = {"很好": "pos", "不差": "pos", "不好": "neg", "很差": "neg"}
    things, ends = ["这个手机", "快递服务", "衣服质量", "酒店房间", "电池", "味道"], list("啊呢吧了的哦呀")
    rows = [
        (f"{random.choice(things)}{random.choice(things)}{verdict}{random.choice(ends)}", verdicts[verdict])
        for verdict in random.choice(list(verdicts), 200)
    ]
    pd.DataFrame(rows, columns=["review", "y"]).to_csv("reviews.csv", index=False)
    summary = run("train reviews.csv --target y --model logistic --json").json()
    assert summary["kinds"] == {"review": "text"} and summary["accuracy"] == 1


def test_a_kind_of_note_takes_one_line_for_all_its_columns(run):
    rows = [
        [f"{n}.5", f"{n % 7}.5", f"{n % 9}.5", "uv"[n % 2], "pq"[n % 3 > 0], "ab"[n // 30]] for n in range(60)
    ]
    rows[5][:5] = "oops", "oops", "oops", "V", "Q"
    pd.DataFrame(rows, columns=[*"xxxxx", "y"]).to_csv("t.csv", index=False)
    notes = run("train t.csv --target y --json").json()["notes"]
    for kind, last in [("Repeated names", "x (5)"), ("words count as blank", "x (3)"), ("merged", "x (5)")]:
        (note,) = [note for note in notes if kind in note]
        assert last in note
