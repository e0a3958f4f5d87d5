"""A code page is guessed, and a wrong guess never changes a prediction."""

import unicodedata
from pathlib import Path

import pytest

from tinygraph.app.learning.predicting import find_misread
from tinygraph.app.tables.reader import read_table


def table(words, heading="city", label=True):
    rows = (f"{n};{words[n % len(words)]}" + f";{'ab'[n % 2]}" * label for n in range(20, 60))
    return "\n".join([f"age;{heading}" + ";y" * label, *rows, ""])


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("Sì Lunedì Città più", "cp1252"),
        ("Sí Año Perú Médico", "cp1252"),
        ("Sí No", "cp1252"),
        ("Größe Köln München", "cp1252"),
        ("Şehir İstanbul Hayır Öğrenci", "cp1254"),
        ("Москва Казань Да Нет", "cp1251"),
        ("Αθήνα Ναι Όχι γυναίκα", "cp1253"),
        ("القاهرة نعم مرتفع", "cp1256"),
        ("กรุงเทพ ใช่ ชาย หญิง", "cp874"),
        ("北京 上海 学历 城市", "gbk"),
        ("東京 はい いいえ 大阪", "cp932"),
        ("서울 아니오 남성 부산", "cp949"),
    ],
)
def test_common_code_pages_are_read_and_each_letter_is_quoted(words, encoding, tmp_path):
    (tmp_path / "t.csv").write_bytes(table(words.split()).encode(encoding))
    read = read_table(tmp_path / "t.csv")
    assert set(read.cells["city"]) == set(words.split())
    assert {letter for letter in words if not letter.isascii()} <= set(read.notes[0])


@pytest.mark.parametrize(("words", "heading"), [(["Łódź", "Gdańsk"], "city"), (["Lublin", "Radom"], "Płeć")])
@pytest.mark.parametrize(("old", "new"), [("utf-8", "cp1250"), ("cp1250", "utf-8")])
def test_a_wrong_guess_in_either_file_is_an_error(words, heading, old, new, run):
    Path("old.csv").write_bytes(table(words, heading).encode(old))
    Path("new.csv").write_bytes(table(words, heading, label=False).encode(new))
    run("train old.csv --target y --out m.tg")
    code, out, err = run("predict m.tg new.csv")
    assert (code, out) == (1, "") and "--encoding" in err and ("train again" in err) == (new == "utf-8")
    run(f"train old.csv --target y --out m.tg --encoding {old}")
    assert run(f"predict m.tg new.csv --encoding {new}").csv().prediction.tolist() == ["a", "b"] * 20


@pytest.mark.parametrize(
    "words", [["Sì", "No"], ["sì", "no"], ["credo di sì", "credo di no"], ["Così", "Mai"]]
)
@pytest.mark.parametrize(
    ("old", "new", "guess"),
    [
        *(("utf-8", "cp1252", guess) for guess in ("cp1252", "cp1258", "cp1251", "cp874")),
        *(("cp1252", "utf-8", guess) for guess in ("cp1252", "cp1258", "cp1251")),
    ],
)
def test_a_lone_accent_that_is_misread_never_changes_a_prediction(words, old, new, guess, run, monkeypatch):
    def detect(content, max_bytes):  # chardet has given each of these for such a file
        return {"encoding": guess if b"\xec" in content else "utf-8"}

    monkeypatch.setattr("tinygraph.app.tables.delimited._detect", detect)
    Path("old.csv").write_bytes(table(words).encode(old))
    Path("new.csv").write_bytes(table(words, label=False).encode(new))
    run("train old.csv --target y --drop age --out m.tg")
    result = run("predict m.tg new.csv")
    if guess == "cp1252":
        assert result.csv().prediction.tolist() == ["a", "b"] * 20
    else:
        assert (result.code, result.out) == (1, "") and "--encoding" in result.err


def test_without_a_guess_a_similar_value_is_just_new(run):
    Path("old.csv").write_text(table(["má", "ba"]), "utf-8")
    Path("new.csv").write_text(table(["mà"]), "utf-8")
    run("train old.csv --target y --out m.tg")
    assert "New values" in run("predict m.tg new.csv").err


@pytest.mark.parametrize(
    ("stored", "right", "wrong"),
    [
        ("Sì", "cp1252", "cp1258"),
        ("Niño", "cp1252", "cp1251"),
        ("Ha\u0300 Nô\u0323i", "cp1258", "cp1252"),
        ("北京", "gbk", "cp1252"),
    ],
)
def test_a_misreading_is_found_whatever_it_does_to_the_letters(stored, right, wrong):
    true, misread = (
        unicodedata.normalize("NFC", stored.encode(right).decode(each)) for each in (right, wrong)
    )
    assert find_misread(["Pâris", misread], ["Roma", true]) == (misread, true)
    assert find_misread([true], [misread]) == (true, misread)
    assert find_misread(["Pâris", "ROMA"], ["Roma", true]) is None
