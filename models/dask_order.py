"""Whether rows that Dask holds can be paired with other rows by their position.

Dask puts the rows of a merge, sort or shuffle in a new order each time that it computes one, and `persist()`
hides that there was one. So the order is trusted only where Dask itself shows it.
"""

from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask.base import compute
from dask.core import get_dependencies
from dask.dataframe.api import are_co_aligned
from dask.dataframe.dask_expr import Concat, FrameBase, Repartition
from dask.delayed import delayed


def partitions(data: Any) -> list[Any]:
    """One delayed object for each run of whole rows. Dask's optimiser would give X and y a shuffle each."""
    if isinstance(data, FrameBase):
        return list(data.to_delayed(optimize_graph=False))
    return list(data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed(optimize_graph=False).ravel())


def are_aligned(X: Any, column: Any) -> bool:
    """Whether both are taken from one frame or array, so that one computation gives them one order."""
    if isinstance(X, FrameBase) and isinstance(column, FrameBase):
        return bool(are_co_aligned(X.expr, column.expr))
    if isinstance(X, da.Array) and isinstance(column, da.Array):
        share_a_layer = not X.dask.layers.keys().isdisjoint(column.dask.layers)
        return share_a_layer and _mixing_layers(X) == _mixing_layers(column)
    return False


def is_repeatable(data: Any) -> bool:
    """Whether every computation gives the rows in the order in which they are stored."""
    if isinstance(data, da.Array):
        return not _mixing_layers(data)
    steps = (step for step in data.expr.walk() if not isinstance(step, Concat | Repartition))
    return all(are_co_aligned(step, *step.dependencies()) for step in steps)


def ordered_partitions(name: str, data: Any) -> list[Any]:
    """The partitions of an array of known length, or of a frame whose index gives each row its place."""
    if isinstance(data, FrameBase) and data.known_divisions:
        return [delayed(_in_index_order)(name, part) for part in partitions(data)]
    if isinstance(data, da.Array) and is_repeatable(data) and not np.isnan(data.shape[0]):
        return partitions(data)
    raise _unknown_order(name)


def compute_in_order(name: str, column: Any) -> Any:
    """A column in memory, to stand beside rows that were computed apart from it."""
    parts = compute(*ordered_partitions(name, column))
    return pd.concat(parts) if isinstance(column, FrameBase) else np.ma.concatenate(parts)  # type: ignore[no-untyped-call]


def _in_index_order(name: str, part: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
    """Known divisions are not enough: rows that share an index may come in any order."""
    if not (part.index.is_monotonic_increasing and part.index.is_unique):
        raise _unknown_order(name)
    return part


def _mixing_layers(array: da.Array) -> set[str]:
    """An array made from a frame starts with a layer of its tasks. One with several inputs may shuffle."""
    graph: Any = array.dask
    first_layers = {name: layer for name, layer in graph.layers.items() if not graph.dependencies[name]}
    return {
        name
        for name, layer in first_layers.items()
        if any(len(get_dependencies(layer, key)) > 1 for key in layer)
    }


def _unknown_order(name: str) -> ValueError:
    return ValueError(
        f"Dask doesn't show the order of the rows of {name}, so they can't be paired with others: even the "
        "same shuffle (a merge, sort or set_index) orders them anew each time. First persist the frame, "
        "d = d.persist(), and then take its columns, as in fit(d[features], d[label]). To use it with data "
        "in memory, or in a Pipeline whose first step computes X, call d = d.compute() instead."
    )
