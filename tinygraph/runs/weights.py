"""A graph's Parameters and running statistics by name, and the .npz files that hold them."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..common.arrays import Array, as_numbers
from ..common.files import replacing
from ..common.text import printable
from ..nodes import Node, Parameter
from ..ops.normalization import Statistic
from ..shapes import ShapeError, format_shape

Stored = Parameter | Statistic


def stored_nodes(nodes: Mapping[str, Node]) -> dict[str, Stored]:
    return {name: node for name, node in nodes.items() if isinstance(node, Stored)}


def assign(nodes: Mapping[str, Stored], arrays: Mapping[str, Any]) -> None:
    """Check every array, and only then set the values."""
    problems = []
    if missing := [name for name in nodes if name not in arrays]:
        problems.append(f"they lack {_listed(missing)}")
    if extra := [name for name in arrays if name not in nodes]:
        problems.append(f"the graph has no {_listed(extra)}")
    if problems:
        raise ValueError(f"the weights don't fit the graph: {', and '.join(problems)}")
    values = {name: as_numbers(arrays[name], f"the weight {_listed([name])}") for name in nodes}
    for name, node in nodes.items():
        if values[name].shape != node.value.shape:
            raise ShapeError(
                f"the weight {_listed([name])} has shape {format_shape(values[name].shape)}, "
                f"but the graph's has {format_shape(node.value.shape)}"
            )
    for name, node in nodes.items():
        node.value = values[name]


def _listed(names: Iterable[str]) -> str:
    return printable(", ".join(f"'{name}'" for name in names))


def save(arrays: Mapping[str, Array], path: str | os.PathLike[str]) -> None:
    import zipfile  # slow to import, and few need it

    # np.savez takes the names as keywords, so it can't save a Parameter called "file".
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> dict[str, Any]:
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                return {name: archive[f"{name}.npy"] for name in archive.files}
        except Exception as error:  # a damaged archive can raise nearly anything
            raise ValueError(
                f"{os.fspath(path)} is damaged, or is not a .npz file of numbers: {error}"
            ) from None
