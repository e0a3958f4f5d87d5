import io
import json
import pickle
import runpy
import zipfile
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from tinygraph import models
from tinygraph.models import ModelFileError, load, save

FIXTURES = Path(__file__).parent / "fixtures"
MAKER = runpy.run_path(FIXTURES / "make_fixtures.py")
EXAMPLES, LABELS, NUMBERS = MAKER["examples"](), MAKER["LABELS"], MAKER["NUMBERS"]
UNUSUAL = MAKER["unusual_models"]()
VERSIONS = [1, 2, 3]
GAUSSIAN = FIXTURES / "version_1" / "gaussian.tg"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tg"


def fitted(name):
    model, X = EXAMPLES[name]
    return clone(model).fit(X, LABELS), X


def attribute_names(node):
    """Every (class, attribute) in a file's JSON."""
    if isinstance(node, dict) and node.get("type") == "object":
        yield from ((node["class"], name) for name in node["attributes"])
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from attribute_names(child)


def document(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))


def rewrite(path, member, content):
    with zipfile.ZipFile(GAUSSIAN) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, content if name == member else old.read(name))


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_loaded_model_is_the_same(name, path):
    model, X = fitted(name)
    save(model, path)
    loaded, first = load(path), path.read_bytes()
    assert repr(loaded) == repr(model)
    assert loaded.predict_proba(X).tobytes() == model.predict_proba(X).tobytes()
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
    assert str(models.explain(loaded, X[:1])) == str(models.explain(model, X[:1]))
    save(loaded, path)
    assert path.read_bytes() == first


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", [*EXAMPLES, *UNUSUAL])
def test_released_files_still_predict_the_same(name, version, path):
    folder, X = FIXTURES / f"version_{version}", (EXAMPLES | UNUSUAL)[name][1]
    expected = json.loads((folder / "probabilities.json").read_text())[name]
    save(load(folder / f"{name}.tg"), path)
    for loaded in (load(folder / f"{name}.tg"), load(path)):
        np.testing.assert_allclose(loaded.predict_proba(X), expected, rtol=1e-9)
        np.testing.assert_allclose(models.explain(loaded, X[:1]).probabilities, expected[0], rtol=1e-9)


def test_a_released_model_keeps_what_it_learnt_from_rare_blanks():
    """Of its 200 plans, 4 were blank, and all of those were in the class that 20 were in."""
    model = load(FIXTURES / "version_2" / "rare_blanks.tg")
    np.testing.assert_allclose(model.predict_proba([None, "free"])[:, 1], [0.815508021, 0.080404218])


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(
    "name", [n for n, (m, _) in (EXAMPLES | UNUSUAL).items() if hasattr(m, "partial_fit")]
)
def test_a_loaded_model_goes_on_learning(name, version):
    model, X = deepcopy(UNUSUAL[name]) if name in UNUSUAL else fitted(name)
    loaded = load(FIXTURES / f"version_{version}" / f"{name}.tg").partial_fit(X[:3], LABELS[:3])
    np.testing.assert_allclose(loaded.predict_proba(X), model.partial_fit(X[:3], LABELS[:3]).predict_proba(X))


@pytest.mark.parametrize("name", EXAMPLES)
def test_new_attributes_need_a_new_version(name, path):
    save(fitted(name)[0], path)
    now = document(path)
    pinned = document(FIXTURES / f"version_{now['version']}" / f"{name}.tg")
    changed = set(attribute_names(now)) ^ set(attribute_names(pinned))
    assert not {(kind, attribute) for kind, attribute in changed if hasattr(models, kind)}
    assert not [attribute for _, attribute in attribute_names(now) if attribute.startswith("_")]


def test_metadata_requests_survive(path):
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        model = make_pipeline(scaler, models.GaussianNB().set_fit_request(sample_weight="w"))
        save(model.fit(NUMBERS, LABELS, w=[1, 2, 3, 4]), path)
        assert load(path).fit(NUMBERS, LABELS, w=[1, 1, 1, 5])[-1].class_count_.tolist() == [6, 2]


@pytest.mark.parametrize(
    "labels",
    [
        [True, True, False, False],
        np.array([7, 7, -1, -1], np.int8),
        [1.0, 1.0, 2.0, 2.0],
        pd.Series(["có", "có", "\ud800", "\ud800"], dtype=object),
        pd.Categorical(["b", "b", "a", "a"]),
        np.array(["2020", "2020", "2021", "2021"], "datetime64[D]"),
    ],
)
def test_labels_keep_their_type(labels, path):
    model = models.GaussianNB().fit(NUMBERS, labels)
    save(model, path)
    np.testing.assert_array_equal(load(path).classes_, model.classes_, strict=True)


def test_unusual_settings_survive(path):
    X, y = pd.DataFrame({"a": [0.0, 1, 2, 3, 4, 5]}), [0, 0, 1, 0, 1, 1]
    logistic = models.LogisticRegression(C=np.inf, class_weight={0: np.float32(2), 1: 1})
    model = make_pipeline(StandardScaler().set_output(transform="pandas"), "passthrough", logistic).fit(X, y)
    save(model, path)
    assert load(path)[-1].get_params() == logistic.get_params()
    assert load(path).predict_proba(X).tobytes() == model.predict_proba(X).tobytes()


def test_a_random_generator_as_a_setting_survives(path):
    model = clone(EXAMPLES["mlp"][0][-1]).set_params(random_state=np.random.RandomState(0))
    save(model.fit(NUMBERS, LABELS), path)
    assert load(path).random_state.random() == model.random_state.random()


def test_a_failed_save_changes_nothing(path, monkeypatch):
    path.write_text("precious")
    with pytest.raises(TypeError, match="Normalizer"):
        save(make_pipeline(Normalizer(), models.GaussianNB()).fit(NUMBERS, LABELS), path)
    with pytest.raises(NotFittedError):
        save(models.GaussianNB(), path)

    def full_disk(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(fitted("gaussian")[0], path)
    assert path.read_text() == "precious"
    assert list(path.parent.iterdir()) == [path]


def test_damage_never_gives_another_model(path):
    content, expected = GAUSSIAN.read_bytes(), load(GAUSSIAN).predict_proba(NUMBERS)
    refused = 0
    for at in range(0, len(content), 23):
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :]):
            path.write_bytes(damaged)
            try:
                np.testing.assert_array_equal(load(path).predict_proba(NUMBERS), expected)
            except ModelFileError:
                refused += 1
    assert refused > 1.7 * len(content) / 23  # the rest hit dates and other bytes that mean nothing


def test_foreign_and_newer_files_are_refused(path):
    path.write_bytes(pickle.dumps(fitted("gaussian")[0]))
    with pytest.raises(ModelFileError, match="not a tinygraph model"):
        load(path)
    rewrite(path, "model.json", json.dumps(document(GAUSSIAN) | {"version": 99}))
    with pytest.raises(ModelFileError, match=r"version 99 .* newer tinygraph"):
        load(path)
    rewrite(path, "model.json", json.dumps(document(GAUSSIAN)).replace("GaussianNB", "pathlib.Path"))
    with pytest.raises(ModelFileError, match=r"unknown 'pathlib\.Path'"):
        load(path)


@pytest.mark.parametrize(
    ("kind", "name"), [("Pipeline", "memory"), ("BagOfWords", "input"), ("GaussianNB", "fit")]
)
def test_a_file_sets_only_what_save_writes(kind, name, path):
    attributes = {name: "filename"} | ({"steps": []} if kind == "Pipeline" else {})
    model = {"type": "object", "class": kind, "attributes": attributes}
    rewrite(path, "model.json", json.dumps(document(GAUSSIAN) | {"model": model}))
    with pytest.raises(ModelFileError, match=f"sets {kind}.{name}"):
        load(path)


def test_a_pickle_inside_is_refused(path):
    array = io.BytesIO()
    np.save(array, np.array([{}], dtype=object))
    rewrite(path, "arrays/0.npy", array.getvalue())
    with pytest.raises(ModelFileError, match="allow_pickle=False"):
        load(path)


def test_a_file_that_unpacks_to_far_more_is_refused(path):
    rewrite(path, "arrays/0.npy", bytes(10**7))
    with pytest.raises(ModelFileError, match="unpacks"):
        load(path)
