import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from tinygraph.app.learning.catalog import CATALOG
from tinygraph.models import GaussianNB, load, save


@pytest.fixture
def people(run):
    random = np.random.default_rng(0)
    ill = np.arange(100) % 10 < 3
    table = pd.DataFrame(
        {
            "id": range(100),
            "weight": (random.normal(60, 5, 100) + 15 * ill).round(1),
            "city": random.choice(["Huế", "Vinh"], 100),
            "status": np.where(ill, "Ill", "Well"),
        }
    )
    table.to_csv("people.csv", index=False)
    assert run("train people.csv --target status --out m.tg").code == 0
    return table


def test_train_reports(run, people):
    out = run("train people.csv --target STATUS --positive ill").out
    for part in [
        "100 rows",
        "id (identifier)",
        "baseline 70.0%",
        "recall",
        "Confusion",
        "Least certain",
        "of 6",
    ]:
        assert part in out
    summary = run("train people.csv --target 4 --json").json()
    assert (summary["rows"], summary["features"], summary["classes"]) == (
        100,
        ["weight", "city"],
        ["Ill", "Well"],
    )
    assert np.sum(summary["confusion"], axis=1).tolist() == [6, 14]
    assert summary["accuracy"] == np.trace(summary["confusion"]) / 20 > summary["baseline"]
    assert summary == run("train people.csv --target 4 --json").json()
    assert summary != run("train people.csv --target 4 --json --seed 1").json()


def test_held_out_rows_teach_nothing(run, people):
    held_out = run("train people.csv --target status --json").json()["least_certain"][0]["row"]
    people.loc[held_out - 1, ["weight", "city"]] = 1e6, "Paris"
    people.to_csv("people.csv", index=False)
    run("train people.csv --target status --out other.tg")
    assert Path("other.tg").read_bytes() == Path("m.tg").read_bytes()


def test_unlabelled_rows_and_rare_classes(run, people):
    people.loc[:4, "status"] = [None, "NA", "Rare", "Pair", "Pair"]
    people.to_csv("people.csv", index=False)
    summary = run("train people.csv --target status --json").json()
    assert (summary["rows"], summary["unlabelled_rows"], len(summary["classes"])) == (100, 2, 4)
    assert summary["training_rows"] + summary["test_rows"] == 98
    assert "'Rare'" in summary["notes"][-1]
    assert "'Rare'" in run("compare people.csv --target status --drop weight").out


@pytest.mark.parametrize("name", CATALOG)
def test_every_model_trains_predicts_and_explains(name, run, people):
    assert name in run("train --help").out
    estimator = CATALOG[name].estimator.__name__
    assert (
        run(f"train people.csv --target status --model {estimator} --out m.tg --json").json()["model"]
        == estimator
    )
    Path("new.csv").write_text("weight,city\n,Paris\n70,\n")
    np.testing.assert_allclose(run("predict m.tg new.csv").csv().iloc[:, 1:].sum(axis=1), [1, 1])
    assert "weight" in run("explain m.tg new.csv --row 2").out


def test_many_categories_are_too_many_for_gaussian_only(run):
    pd.DataFrame({"shop": [f"S{i % 200}" for i in range(1000)], "label": ["a", "b"] * 500}).to_csv(
        "shops.csv"
    )
    assert "too many categories" in run("train shops.csv --target label --model gaussian").err
    assert run("train shops.csv --target label --json").json()["accuracy"] == 1


def test_a_test_file(run, people):
    people[:10].assign(status=["New", " ill", "ILL"] + ["well"] * 7).to_csv("test.csv", index=False, sep=";")
    summary = run("train people.csv --target 4 --test test.csv --json").json()
    assert (summary["training_rows"], summary["test_rows"]) == (100, 10)
    assert [(score["label"], score["rows"]) for score in summary["per_class"]] == [
        ("Ill", 2),
        ("Well", 7),
        ("New", 1),
    ]


def test_the_threshold_travels_with_the_model(run, people):
    run("train people.csv --target status --positive ill --threshold 0.05 --out careful.tg")
    careful, usual = (run(f"predict {model} people.csv").csv() for model in ("careful.tg", "m.tg"))
    assert (careful.prediction == "Ill").tolist() == (careful.p_Ill >= 0.05).tolist()
    assert load("careful.tg").predict(people).tolist() == careful.prediction.tolist()
    moved = (careful.prediction != usual.prediction).idxmax() + 1
    assert "Prediction: Ill, by the threshold" in run(f"explain careful.tg people.csv --row {moved}").out


def test_predict_matches_columns_by_name(run, people):
    expected = run("predict m.tg people.csv")
    assert expected.csv().columns.tolist() == ["prediction", "p_Ill", "p_Well"]
    np.testing.assert_allclose(expected.csv().iloc[:, 1:], load("m.tg").predict_proba(people))
    people[["city", "weight"]].assign(extra=1).rename(columns=str.upper).to_excel("new.xlsx", index=False)
    assert run("predict m.tg new.xlsx").out == expected.out
    people.drop(columns="status").to_csv("bare.csv", index=False, header=False)
    assert run("predict m.tg bare.csv").out == expected.out
    assert run("predict m.tg people.csv --out p.csv").out == ""
    assert Path("p.csv").read_text() == expected.out


def test_kept_columns_come_back_as_written(run, people):
    Path("new.csv").write_text(
        "id,code,weight,city\n007,NA,80,Vinh\n12345678901234567890,=1,50.50,\n,3.10,,\n"
    )
    lines = run("predict m.tg new.csv --keep ID,code --keep weight").out.splitlines()
    assert [line.split(",")[:4] for line in lines] == [
        ["id", "code", "weight", "prediction"],
        ["007", "NA", "80", "Ill"],
        ["12345678901234567890", "'=1", "50.50", "Well"],
        ["", "3.10", "", "Well"],
    ]


def test_blocks_of_rows_change_nothing(run, people, monkeypatch):
    Path("new.csv").write_text(Path("people.csv").read_text() + '100,NA,"Ha\nNoi",\n101,70,Vinh,\n')
    whole = run("predict m.tg new.csv --keep id")
    monkeypatch.setattr("tinygraph.app.tables.delimited.MAX_ROW_BYTES", 200)
    monkeypatch.setattr("tinygraph.app.tables.delimited.SAMPLE_ROWS", 40)
    monkeypatch.setattr("tinygraph.app.learning.predicting.BLOCK_ROWS", 9)
    assert run("predict m.tg new.csv --keep id") == whole and len(whole.csv()) == 102


def test_auc_and_log_loss_are_those_of_the_predictions(run, people):
    summary = run("train people.csv --target status --test people.csv --out m.tg --json").json()
    chances = run("predict m.tg people.csv").csv().p_Well
    assert summary["auc"] == pytest.approx(roc_auc_score(people.status, chances))
    assert summary["log_loss"] == pytest.approx(log_loss(people.status, chances))


def test_refit_saves_a_model_of_all_rows_and_keeps_the_held_out_scores(run, people):
    refit = run("train people.csv --target status --refit --out all.tg --json").json()
    assert refit | {"refit": False} == run("train people.csv --target status --json").json()
    run("train people.csv --target status --test people.csv --out m.tg")
    assert Path("all.tg").read_bytes() == Path("m.tg").read_bytes()


def test_the_wrong_model_is_said_once(run, people):
    said = run("train people.csv --target status --drop city --model multinomial --out m.tg").out
    assert "'weight' holds measurements" in said and said.count("MultinomialNB is") == 1


def test_c_sets_the_penalty(run, people):
    run("train people.csv --target status --C 0.01 --out small.tg")
    assert abs(load("small.tg")[-1].coef_[0, 0]) < abs(load("m.tg")[-1].coef_[0, 0]) / 5


@pytest.mark.parametrize("model", ["logistic", "mixed"])
def test_balanced_classes_start_equally_likely(model, run, people):
    run(f"train people.csv --target status --drop weight --model {model} --class-weight balanced --out m.tg")
    assert run("predict m.tg people.csv").csv().p_Ill.mean() == pytest.approx(0.5, abs=0.03)


def test_filled_and_merged_cells_are_counted(run, people):
    people.loc[:2, "weight"], people.loc[:1, "city"] = np.nan, "VINH"
    people.to_csv("people.csv", index=False)
    for command in ("train", "compare"):
        notes = " ".join(run(f"{command} people.csv --target status --json").json()["notes"])
        assert "median: weight (3)" in notes and "'VINH' as 'Vinh' (2)" in notes


def test_predict_copes_with_surprises_and_says_so(run, people):
    Path("new.csv").write_text("weight,city\n80,Paris\n,Vinh\nNA,NA\n50,vinh\n")
    result = run("predict m.tg new.csv")
    assert result.csv().prediction.tolist() == ["Ill", "Well", "Well", "Well"]
    assert "'Paris'" in result.err and "weight (2)" in result.err


@pytest.mark.parametrize(
    ("content", "blank"),
    [
        ("weight,city\n,\n80,Vinh\n\n,\n80,Vinh\n,\n\n", [0, 2, 4]),
        ("weight,city\n,\n", [0]),
        ("weight,city\n80,Vinh\n,\n80,Vinh\n,\nTotal,\n", [1]),
    ],
)
def test_an_empty_row_gets_a_prediction(content, blank, run, people):
    Path("new.csv").write_text(content)
    predicted = run("predict m.tg new.csv").csv().prediction
    assert np.flatnonzero(predicted == "Well").tolist() == blank
    assert len(predicted) == len(blank) + content.count("80")


def test_a_blank_document_gets_a_prediction(run):
    Path("sms").write_text("label,text\n" + "spam,win cash now\nham,see you soon\nham,ok see you\n" * 9)
    run("train sms --target label --out m.tg")
    Path("new").write_text('text\nwin cash\n\n  \n""\nwin cash\n\n')
    pd.DataFrame({"text": ["win cash", None, " ", None, "win cash"]}).to_excel("new.xlsx", index=False)
    for name in ("new", "new.xlsx"):
        assert run(f"predict m.tg {name}").csv().prediction.tolist() == ["spam", "ham", "ham", "ham", "spam"]


def test_every_command_counts_rows_alike(run, people):
    Path("gaps.csv").write_text(Path("people.csv").read_text().replace("Ill\n", "Ill\n,,,\n"))
    summary = run("train gaps.csv --target status --out m.tg --json").json()
    predicted = run("predict m.tg gaps.csv").csv()
    assert (summary["rows"], len(predicted)) == (100, 130)
    for doubt in summary["least_certain"]:
        assert predicted.iloc[doubt["row"] - 1, 1:].max() == pytest.approx(doubt["probability"])


def test_a_column_keeps_its_own_decimal_mark(run):
    Path("prices.csv").write_text(
        "price,x,label\n" + "1.250.000,0.5,dear\n90.000,0.5,cheap\n9.000,1.5,cheap\n" * 9
    )
    run("train prices.csv --target label --out m.tg")
    Path("new.csv").write_text("price,x\n990.000,0.5\n")
    assert run("predict m.tg new.csv").csv().prediction.tolist() == ["dear"]


def test_another_unit_is_noted(run, people):
    Path("grams.csv").write_text("weight,city\n61000,Vinh\n")
    assert "same unit" in run("predict m.tg grams.csv").err
    assert run("predict m.tg people.csv").err == ""


def test_a_model_of_decimal_commas_keeps_them_unless_told(run):
    Path("prices.csv").write_text("price;label\n" + "1.250.000;dear\n90.000;cheap\n" * 9)
    run("train prices.csv --target label --out m.tg")
    Path("new.csv").write_text("price\n990.000\n")
    assert run("predict m.tg new.csv").csv().prediction.tolist() == ["dear"]
    assert run("predict m.tg new.csv --decimal .").csv().prediction.tolist() == ["cheap"]


def test_text_without_a_header(run):
    Path("sms").write_text("spam\twin cash now, call\nham\tsee you at home, mum\nham\tok, see you\n" * 9)
    assert run("train sms --target 1 --out m.tg --json").json()["model"] == "MultinomialNB"
    Path("new").write_text("cash, call\nsee you\nok\n")
    assert run("predict m.tg new").csv().prediction.tolist() == ["spam", "ham", "ham"]
    assert "cash" in run("explain m.tg new --row 1").out
    Path("swapped").write_text("win cash\tspam\nsee you\tham\n")
    assert "order" in run("predict m.tg swapped").err


def test_a_model_saved_from_python(run, people):
    model = GaussianNB().fit(people[["weight"]], people.status)
    save(model, "own.tg")
    assert (
        run("predict own.tg people.csv").csv().prediction.tolist()
        == model.predict(people[["weight"]]).tolist()
    )
    assert "weight" in run("explain own.tg people.csv --row 1").out


def test_users_text_stays_text(run):
    labels = ["=1+1", "@x", "-1", "[bold]a[/x] :smile:", "\x1b[31mred\x07", 'a,"b"', "x;=1"]
    table = pd.DataFrame({"[/]\x1b]0;x\x07": list("abcdefg") * 10, "label": labels * 10})
    table.to_csv("odd.csv", index=False)
    shown = run("train odd.csv --target label --out m.tg").out + run("explain m.tg odd.csv --row 4").out
    assert "[bold]a[/x] :smile:" in shown and "\x1b" not in shown and "\x07" not in shown
    predicted = run("predict m.tg odd.csv").csv().prediction.tolist()[:7]
    assert predicted == ["'=1+1", "'@x", "-1", labels[3], "red", 'a,"b"', "x;'=1"]


def test_compare_accounts_for_every_model(run, people):
    summary = run("compare people.csv --target status --json").json()
    accuracies = {standing["model"]: standing["accuracy"] for standing in summary["standings"]}
    assert accuracies.keys() == {"logistic", "mlp", "mixed"} == CATALOG.keys() - summary["unsuited"].keys()
    assert min(accuracies.values()) > 0.8
    assert all(each["auc"] > 0.9 and 0 < each["log_loss"] < 0.5 for each in summary["standings"])
    assert "'weight' holds measurements" in summary["unsuited"]["multinomial"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train people.csv --target stats --out m.tg", "Did you mean 'status'?"),
        ("train people.csv --target status --drop citi --out m.tg", "Did you mean 'city'?"),
        ("train people.csv --target status --model logistc --out m.tg", "Did you mean 'logistic'?"),
        ("train people.csv --target status --positive il --out m.tg", "Did you mean 'Ill'?"),
        ("train people.csv --target status --threshold 0.2 --out m.tg", "needs --positive"),
        ("train people.csv --target status --positive ill --threshold 20", "from 0 to 1"),
        (
            "train people.csv --target status --text city --model gaussian --out m.tg",
            "'city' holds free text",
        ),
        ("train people.csv --target status --test nothing.csv --out m.tg", "nothing.csv: No such file"),
        ("train people.csv --target status --out m.tg --report no/r.html", "no such folder"),
        ("train people.csv --target status --out people.csv", "already uses people.csv"),
        ("train people.csv --target status --C 0", "above 0"),
        ("train people.csv --target status --C 2 --model mixed", "--model logistic"),
        ("train people.csv --target status --class-weight even", "must be balanced"),
        ("predict m.tg people.csv --keep idd", "Did you mean 'id'?"),
        ("train people.csv --target status --sep ab", "one character"),
        ("train people.csv --target status --header top", "line number"),
        ("train . --target status", "directory"),
        ("predict people.csv people.csv", "not a tinygraph model file"),
        ("predict m.tg typo.csv --out people.csv", "needs: 'weight'. Did you mean 'wieght'?"),
        ("explain m.tg people.csv --row 101", "from 1 to 100"),
    ],
)
def test_a_mistake_gets_one_message_and_loses_nothing(command, message, run, people):
    Path("typo.csv").write_text("wieght,city\n1,Vinh\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, out, err = run(command)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_terminal_gets_a_progress_bar(run, people, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    result = run("train people.csv --target status --json")
    assert "Training LogisticRegression" in result.err
    assert result.json()["rows"] == 100


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "tinygraph.app", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in result.stdout
    assert not any(name in result.stderr for name in ("pandas", "sklearn", "scipy", "matplotlib"))


@pytest.mark.parametrize(
    ("arguments", "rows", "features", "accuracy"),
    [
        ("wdbc_kaggle_data.csv --target diagnosis", 569, 30, 0.95),
        ("SMSSpamCollection --target 1", 5574, 1, 0.975),
        ("vsfc_train.csv --target sentiment --drop topic", 11426, 1, 0.84),
        ("titanic_train.csv --target survived", 891, 7, 0.76),
        ("penguins.csv --target species", 344, 7, 0.97),
        ("winequality-red.csv --target quality", 1599, 11, 0.55),
        ("ucla_binary.csv --target admit", 400, 3, 0.65),
        ("SAheart.data --target chd", 462, 9, 0.65),
    ],
)
def test_public_data(arguments, rows, features, accuracy, run, public_data):
    summary = run(f"train {shlex.quote(str(public_data))}/{arguments} --json").json()
    assert (summary["rows"], len(summary["features"])) == (rows, features)
    assert summary["accuracy"] >= accuracy
