import numpy as np
import pandas as pd
import pytest

from tinygraph.app.dataset import load_dataset
from tinygraph.app.options import Overrides, ReadOptions

N = 60
RANDOM = np.random.default_rng(0)
WORDS = ["the", "class", "was", "clear", "slow", "useful", "and", "very", "long", "fun"]


def phrases(length):
    return [" ".join(RANDOM.choice(WORDS, length)) for _ in range(N)]


@pytest.fixture
def load(tmp_path):
    def load(columns, **overrides):
        path = tmp_path / "table.csv"
        pd.DataFrame({"label": ["yes", "no"] * (N // 2), **columns}).to_csv(path, index=False)
        return load_dataset(path, "label", overrides=Overrides(**overrides))

    return load


@pytest.mark.parametrize(
    ("name", "cells", "verdict"),
    [
        ("income", RANDOM.permutation(10**5)[:N], "number"),
        ("minutes_on_phone", RANDOM.permutation(500)[:N], "number"),
        ("zip code", RANDOM.permutation(10**5)[:N], "identifier"),
        ("stay", ["<30", ">30", "<30"] * 20, "category"),
        ("seat", [f"{i}{'ABCDEF'[i % 6]}" for i in range(N)], "identifier"),
        ("ticket", [f"PC {i}" if i % 7 == 0 else 17 * i for i in range(N)], "identifier"),
        ("wage", ["not disclosed"] * 35 + list(range(100, 2600, 100)), "number"),
        ("paid", RANDOM.permutation(10**5)[:N], "number"),
        ("rating", [1, 2, 3, 4, 5] * 11 + [1, 2, "refused", "refused", "refused"], "number"),
        ("children", ["0", "1", "2", "0", "1", "3+"] * 10, "category"),
        ("class", ["1st", "2nd", "3rd"] * 20, "category"),
        ("release", ["3.1", "3.10", "3.9"] * 20, "category"),
        ("branch", ["01", "1"] * 30, "category"),
        ("office", ["007", "012", "120"] * 20, "category"),
        ("amount", [f"{37 * i:06}" for i in range(N)], "number"),
        ("account", [1234567890123456789, 1234567890123456790] * 30, "category"),
        ("stars", ["1", "1.0", "2.5", "2,5"] * 15, "number"),
        ("lead", ["<0.5"] * 48 + [f"{0.6 + i / 7:.1f}" for i in range(12)], "number"),
        ("tenure", ["1 year", "2 years", "5 years"] * 20, "number"),
        ("load", [f"{i * 7} kilograms" for i in range(N)], "number"),
        ("smoker", [True, False, None] * 20, "category"),
        ("tick", [1, None] * 30, "category"),
        ("shop_id", [11, 12, 15] * 20, "category"),
        ("city", ["Thành phố Hồ Chí Minh", "Hà Nội", "Huế"] * 20, "category"),
        ("comment", phrases(8), "text"),
        ("remark", phrases(3), "text"),
        ("customerID", RANDOM.permutation(10**5)[:N], "identifier"),
        ("n", RANDOM.permutation(N), "row numbers"),
        ("year", range(1960, 1960 + N), "number"),
        ("warmth", range(18, 18 + N), "number"),
        ("record", range(1001, 1001 + N), "row numbers"),
        ("arrived", [f"{i % 24}:{i:02}" for i in range(N)], "dates"),
        ("tools", [name.title().replace(" ", ";") for name in phrases(3)], "text"),
        ("email", [f"user{i}@example.org" for i in range(N)], "identifier"),
        ("who", [name.title() for name in phrases(3)], "names"),
        ("họ và tên", phrases(3), "names"),
        ("when", pd.date_range("2020", periods=N).strftime("%d/%m/%Y"), "dates"),
        ("nothing", ["NA", None] * 30, "empty"),
        ("same", ["x"] * N, "constant"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_column_is_taken_for(name, cells, verdict, load):
    data = load({"x": np.linspace(0, 1, N), name: cells})
    assert (data.encoder.kinds | data.left_out)[name] == verdict


def test_the_user_can_make_na_a_class(load):
    columns = {"label": ["NA", "EMEA", "APAC"] * 20, "x": np.linspace(0, 1, N)}
    assert "--categorical 'label'" in load(columns).notes[0]
    assert load(columns, categorical=["label"]).labels.tolist() == columns["label"]


def test_a_lone_column_is_used_if_it_can_be(load):
    assert load({"message": ["win cash now", "see you soon"] * 30}).encoder.kinds == {"message": "text"}
    assert load({"hours": range(N)}).encoder.kinds == {"hours": "number"}
    with pytest.raises(ValueError, match=r"id \(identifier\).*--numeric"):
        load({"id": range(N)})


def test_the_user_overrules(load):
    columns = {"id": range(N), "a": [1, 2] * 30, "b": ["x", "y"] * 30, "c": [1, 2] * 30, "d": [1, 2] * 30}
    data = load(columns, numeric=["ID"], categorical=["3"], text=["b"], drop=["c,d"])
    assert data.encoder.kinds == {"id": "number", "a": "category", "b": "text"}
    with pytest.raises(ValueError, match="both"):
        load(columns, drop=["a"], text=["a"])
    with pytest.raises(ValueError, match="should hold numbers"):
        load(columns, numeric=["b"])


@pytest.mark.parametrize(
    ("cells", "classes", "labelled"),
    [
        (["None", "Mild", "", "NA"], ["None", "Mild"], 30),
        (["+", "-", "+", "?"], ["+", "-"], 45),
        (["NA", "EU", "AS", "?"], ["NA", "EU", "AS"], 45),
        (["NA", "Europe", "NA", ""], ["NA", "Europe"], 45),
        (["01", "02", "01", "-"], ["01", "02"], 45),
        (["1", "0", "1.0", "1"], [1, 0], 60),
        (["TRUE", "FALSE", "TRUE", "true "], ["TRUE", "FALSE"], 60),
    ],
)
def test_labels_keep_their_spelling(cells, classes, labelled, load):
    data = load({"label": cells * 15, "x": np.linspace(0, 1, N)})
    assert (data.labels.unique().tolist(), len(data.labels)) == (classes, labelled)
    assert data.notes


@pytest.mark.parametrize(
    ("cells", "message"), [(["a"] * N, "two classes"), (RANDOM.random(N), "measurement")]
)
def test_a_target_that_is_not_classes(cells, message, load):
    with pytest.raises(ValueError, match=message):
        load({"label": cells, "x": np.linspace(0, 1, N)})


def test_a_code_for_no_value_spares_the_only_second_class(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("glucose,ill\n" + "0,1\n90,0\n150,1\n100,0\n" * 9)
    data = load_dataset(path, "ill", ReadOptions(missing=["0"]))
    assert (len(data.labels), data.cells["glucose"].count()) == (36, 27)


def test_texts_that_differ_only_in_case_are_copies(load):
    texts = phrases(8)[:30]
    data = load({"comment": [*texts, *(text.capitalize() + "." for text in texts)]})
    assert data.originals.tolist() == [*range(30)] * 2


@pytest.mark.parametrize(
    "cell",
    [
        lambda n, yes: f"{(9, 21)[yes] + n % 3:02}:{n * 7 % 60:02}",
        lambda n, yes: f"{2000 + n % 23}-{(3, 11)[yes]:02}-{1 + n % 28:02}",
        lambda n, yes: f"{WORDS[n % 10]} {WORDS[n // 10 % 10]} {('Juice', 'Cable')[yes]}".title(),
        lambda n, yes: f"{('AB', 'XY')[yes]}-{1000 + n}",
        lambda n, yes: ("06:00", "14:00")[yes],
        lambda n, yes: f"{2 * (n % 25) + yes:03}",
    ],
    ids=["times", "dates", "names", "prefixes", "shifts", "many codes"],
)
def test_a_column_that_holds_the_answer_is_kept(cell, run):
    answers = np.random.default_rng(0).integers(0, 2, 300).tolist()
    table = {"x": RANDOM.random(300), "what": list(map(cell, range(300), answers)), "label": answers}
    pd.DataFrame(table).to_csv("t.csv", index=False)
    assert run("train t.csv --target label --json").json()["accuracy"] >= 0.95
