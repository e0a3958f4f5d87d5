"""Fitting on a real cluster of two worker processes, all on 127.0.0.1."""

import os
import warnings
from functools import partial
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tinygraph.models import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    LogisticRegression,
    MixedNB,
    MLPClassifier,
    MultinomialNB,
)
from tinygraph.models.logistic import solver

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::tinygraph.models.WrongVariantWarning"),
    pytest.mark.timeout(120),
]

ALL = [MultinomialNB, ComplementNB, BernoulliNB, GaussianNB, CategoricalNB, MixedNB, LogisticRegression]
MEMORY_LIMIT = 600_000_000

rng = np.random.default_rng(0)
CODES = np.sort(rng.integers(0, 3, 300))  # sorted, so that blocks lack classes
X, Y, WEIGHTS = (
    rng.poisson(1 + CODES[:, None] / 2, (300, 4)),
    np.array(["a", "b", "c"])[CODES],
    rng.random(300),
)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    # Even without a dashboard, the scheduler serves HTTP on `dashboard_address`: by default, every address.
    with (
        dask.config.set({"temporary-directory": str(tmp_path_factory.mktemp("dask"))}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            memory_limit=MEMORY_LIMIT,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def assert_same_model(ours, expected, X):
    assert_array_equal(ours.classes_, expected.classes_)
    tolerance = 1e-4 if isinstance(ours, LogisticRegression) else 1e-10
    assert_allclose(ours.predict_proba(X), expected.predict_proba(X), atol=tolerance)


def test_every_listener_is_local(client):
    import psutil

    pids = [os.getpid(), *client.run(os.getpid).values()]
    sockets = [socket for pid in pids for socket in psutil.Process(pid).net_connections()]
    assert len(set(pids)) == 3
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("model", ALL)
def test_uneven_and_empty_blocks_give_the_in_memory_model(client, model):
    lazy = da.from_array(X, chunks=((0, 1, 120, 0, 179), (3, 1)))
    fitted = model().fit(lazy, da.from_array(Y, chunks=170), WEIGHTS)
    assert_same_model(fitted, model().fit(X, Y, WEIGHTS), X)
    labels, probabilities = dask.compute(fitted.predict(lazy), fitted.predict_proba(lazy))
    assert_array_equal(labels, fitted.predict(X))
    assert_allclose(probabilities, fitted.predict_proba(X))


@pytest.mark.parametrize("model", [GaussianNB, MixedNB, LogisticRegression])
def test_filtered_dataframes(client, model):
    table = pd.DataFrame(X, columns=list("pqrs")).assign(label=Y, weight=WEIGHTS, row=range(300))
    if model is MixedNB:
        table = table.assign(
            p=table["p"].map({0: "none", 1: "one", 2: "two"}), q=table["q"].replace(1, np.nan)
        )
    lazy = dd.from_pandas(table, npartitions=3)
    table, lazy = (rows[(rows["row"] < 90) | (rows["row"] > 205)] for rows in (table, lazy))
    ours, expected = (
        model().fit(rows[list("pqrs")], rows["label"], rows["weight"]) for rows in (lazy, table)
    )
    assert_same_model(ours, expected, table[list("pqrs")])
    assert_array_equal(ours.predict(lazy[list("pqrs")]).compute(), ours.predict(table[list("pqrs")]))


def test_the_network_refuses_dask_data():
    with pytest.raises(ValueError, match="can't train on Dask data"):
        MLPClassifier().fit(da.from_array(X), Y)


def test_sparse_blocks_in_a_stream(client):
    lazy = da.from_array(X, chunks=(15, 4)).map_blocks(sparse.csr_matrix)
    fitted = BernoulliNB().partial_fit(lazy[:200], Y[:200], list("abc")).partial_fit(lazy[200:], Y[200:])
    assert_same_model(fitted, BernoulliNB().fit(X, Y), X)


def test_predict_is_lazy_and_a_bad_cell_is_named(client):
    bad = X.astype(float)
    bad[250, 2] = np.nan
    lazy, model = da.from_array(bad, chunks=(100, 4)), GaussianNB().fit(X, Y)
    labels = model.predict(lazy)
    with pytest.raises(ValueError, match="NaN in column 2, row 250"):
        model.fit(lazy, Y)
    expected = model.predict(X[:200])
    model.fit(X, CODES)
    assert_array_equal(labels[:200].compute(), expected)
    with pytest.raises(ValueError, match="NaN in column 2, row 250"):
        labels.compute()


@pytest.mark.parametrize("model", [GaussianNB, partial(LogisticRegression, C=np.inf)])
def test_data_larger_than_a_workers_memory(client, model):
    rows, y = np.hstack([X, np.random.default_rng(1).normal(size=(300, 46))]), CODES == 2
    copies, blocks = 330, 16

    def repeated(array):
        shape = (len(array) * copies, *array.shape[1:])
        parts = [dask.delayed(np.repeat)(array, copies, axis=0) for _ in range(blocks)]
        return da.concatenate([da.from_delayed(part, shape, array.dtype) for part in parts])

    lazy = repeated(rows)
    assert lazy.nbytes > MEMORY_LIMIT
    workers = client.run(os.getpid)
    assert_same_model(model().fit(lazy, repeated(y)), model().fit(rows, y), rows)
    assert client.run(os.getpid) == workers


@pytest.fixture
def threads():
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):  # as with no Client
        yield


@pytest.fixture(params=["threads", "client"])
def scheduler(request):
    request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One table, as three Parquet files and three CSV files. Its class means are 0 and 3."""
    folder, random = tmp_path_factory.mktemp("tables"), np.random.default_rng(0)
    for number in range(3):
        y, key = random.integers(2, size=200), random.integers(20, size=200)
        table = pd.DataFrame({"a": random.normal(3 * y), "key": key, "w": 1 + key * y, "y": y})
        table.to_parquet(folder / f"{number}.parquet")
        table.to_csv(folder / f"{number}.csv", index=False)
    return folder


def joined(rows):
    return rows.merge(dd.from_pandas(pd.DataFrame({"key": range(18), "b": 1.0}), 2), "inner", broadcast=False)


STEPS = {
    "as read": lambda rows: rows,
    "filter": lambda rows: rows[rows["key"] > 3],
    "merge": joined,
    "sort_values": lambda rows: rows.sort_values("key"),
    "set_index": lambda rows: rows.set_index("key"),
    "shuffle and filter": lambda rows: rows.shuffle("key").query("a > -1"),
    "unseeded": lambda rows: rows.map_partitions(lambda part: part.sample(frac=1)),
}


@pytest.mark.parametrize("step", STEPS)
def test_rows_keep_their_own_labels_and_weights(scheduler, folder, step):
    source = (
        dd.read_csv(folder / "*.csv")
        if step in ("filter", "merge")
        else dd.read_parquet(folder / "*.parquet")
    )
    lazy = STEPS[step](source)
    ours, expected = (
        (rows.drop(columns=["w", "y"]), rows["y"] > 0, 2 * rows["w"]) for rows in (lazy, lazy.compute())
    )
    model = GaussianNB().fit(*ours)
    assert_allclose(model.theta_, GaussianNB().fit(*expected).theta_)
    assert model.score(*ours) == pytest.approx(model.score(*expected))


def test_a_sample_of_shuffled_rows_keeps_its_labels(scheduler, folder, monkeypatch):
    monkeypatch.setattr(solver, "SMALL_WORK", 0)
    monkeypatch.setattr(solver, "refine", spy := Mock(wraps=solver.refine))
    lazy = dd.read_parquet(folder / "*.parquet").shuffle("key")
    ours, expected = (LogisticRegression().fit(rows[["a"]], rows["y"]) for rows in (lazy, lazy.compute()))
    assert_allclose(ours.coef_, expected.coef_, rtol=1e-3)
    assert spy.call_args_list[0].args[0].losses[0] < 0.25  # the sample's optimum fits all the rows


UNPAIRED = {
    "persisted apart": lambda X, y: (X.persist(), y.persist()),
    "only X persisted": lambda X, y: (X.persist(), y),
    "labels in memory": lambda X, y: (X, y.compute()),
    "persisted, beside labels in memory": lambda X, y: (X.persist(), y.compute()),
    "X in memory": lambda X, y: (X.compute(), y.persist()),
    "arrays": lambda X, y: (X.values, y.values),
    "arrays of known length": lambda X, y: (X.to_dask_array(lengths=True), y.to_dask_array(lengths=True)),
    "arrays persisted apart": lambda X, y: (X.values.persist(), y.values.persist()),
}
REFUSAL = "persist the frame.*then take its columns"


@pytest.mark.parametrize("way", UNPAIRED)
@pytest.mark.parametrize("step", ["merge", "set_index"])  # the second has known and equal divisions
def test_rows_from_separate_shuffles_are_refused(threads, folder, step, way):
    lazy = STEPS[step](dd.read_csv(folder / "*.csv"))
    X, y = UNPAIRED[way](lazy[["a"]], lazy["y"])
    for call in (GaussianNB().fit, GaussianNB().fit(pd.DataFrame({"a": [0, 3.5]}), [0, 1]).score):
        with pytest.raises(ValueError, match=REFUSAL), warnings.catch_warnings(action="ignore"):
            call(X, y)


def test_weights_and_pipelines_are_held_to_the_same_rule(threads, folder):
    lazy = joined(dd.read_parquet(folder / "*.parquet"))
    with pytest.raises(ValueError, match=REFUSAL):
        GaussianNB().fit(lazy[["a"]], lazy["y"], lazy["w"].persist())
    with pytest.raises(ValueError, match=r"d.compute\(\)"):  # the scaler computes X on its own
        make_pipeline(StandardScaler(), GaussianNB()).fit(lazy[["a"]], lazy["y"])


def test_what_dask_shows_to_be_aligned_is_paired(threads, folder):
    lazy = joined(dd.read_parquet(folder / "*.parquet"))
    table = lazy.compute().reset_index(drop=True)
    persisted, both, indexed = lazy.persist(), lazy[["a", "y"]].values, dd.from_pandas(table, 3)
    cells, labels = da.from_array(table[["a"]].values, 100), da.from_array(table["y"].values, 100)
    for X, y in [
        (persisted[["a"]], persisted["y"]),
        (both[:, :1], both[:, 1]),
        (indexed[["a"]].persist(), indexed["y"].persist()),
        (indexed[["a"]], dd.from_pandas(table["y"], 2)),
        (indexed[["a"]], table["y"]),
        (table[["a"]], indexed["y"]),
        (table[["a"]], labels),
        (indexed[["a"]].to_dask_array(lengths=True), indexed["y"].to_dask_array(lengths=True)),
        (cells[labels < 2], labels[labels < 2]),
    ]:
        assert_allclose(GaussianNB().fit(X, y).theta_[:, 0], table.groupby("y")["a"].mean())


@pytest.mark.filterwarnings("ignore:Computing mixed collections")
@pytest.mark.parametrize("step", ["merge", "set_index", "sort_values"])
def test_predictions_for_shuffled_rows_are_refused_until_they_are_persisted(threads, folder, step):
    lazy = STEPS[step](dd.read_parquet(folder / "*.parquet"))
    model = GaussianNB().fit(lazy[["a"]], lazy["y"])
    with pytest.raises(ValueError, match=REFUSAL):
        dask.compute(model.predict(lazy[["a"]]), lazy["y"])
    lazy = lazy.persist()
    predicted, y = dask.compute(model.predict(lazy[["a"]]), lazy["y"])
    assert np.mean(predicted == y) == pytest.approx(model.score(lazy[["a"]], lazy["y"]))


def test_predictions_for_rows_in_their_stored_order_need_no_persisting(threads, folder):
    lazy = dd.read_csv(folder / "*.csv")
    model = GaussianNB().fit(lazy[["a"]], lazy["y"])
    for rows in (
        lazy[lazy["a"] > lazy["a"].mean()],
        lazy.repartition(npartitions=2),
        dd.concat([lazy, lazy]),
    ):
        assert_array_equal(model.predict(rows[["a"]]).compute(), model.predict(rows[["a"]].compute()))


@pytest.mark.parametrize("model", [MultinomialNB, LogisticRegression])
def test_a_worker_lost_in_mid_fit(client, model, tmp_path):
    fuse = tmp_path / "fuse"
    fuse.touch()
    parent = os.getpid()

    def die_once(block, block_id=None):
        if block_id == (2, 0) and os.getpid() != parent and fuse.exists():
            fuse.unlink()
            os._exit(1)
        return block

    client.wait_for_workers(2, timeout=60)
    fitted = model().fit(da.from_array(X, chunks=(75, 4)).map_blocks(die_once, meta=X[:0]), Y)
    assert not fuse.exists()
    assert_same_model(fitted, model().fit(X, Y), X)
    client.wait_for_workers(2, timeout=60)
