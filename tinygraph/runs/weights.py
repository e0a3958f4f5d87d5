"""A graph's Parameters and running statistics by name, and the .npz files that hold them."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..common.arrays import Array
from ..common.files import replacing
from ..common.text import printable
from ..nodes import Node, Parameter
from ..ops.normalization import Statistic
from ..shapes.fitting import as_shaped

Stored = Parameter | Statistic
_TRAINING = "@training/"  # before the names of what a checkpoint has beside the weights


@dataclass
class State:
    """What an optimiser remembers of one Parameter: how many steps it has taken, and its moments."""

    t: int = 0
    moments: list[Array] = field(default_factory=list)
    shape: tuple[int, ...] = ()  # the Parameter's at the time, which may have named sizes


def stored_nodes(nodes: Mapping[str, Node]) -> dict[str, Stored]:
    return {name: node for name, node in nodes.items() if isinstance(node, Stored)}


def assign(nodes: Mapping[str, Stored], arrays: Mapping[str, Any]) -> None:
    """Check every array, and only then set the values."""
    problems = []
    if missing := [repr(name) for name in nodes if name not in arrays]:
        problems.append(f"they lack {', '.join(missing)}")
    if extra := [repr(name) for name in arrays if name not in nodes]:
        problems.append(f"the graph has no {', '.join(extra)}")
    if problems:
        raise ValueError(f"the weights don't fit the graph: {', and '.join(problems)}")
    values = {}
    for name, node in nodes.items():
        values[node] = as_shaped(arrays[name], node.value.shape, f"the weight {name!r}")
    for node, value in values.items():
        node.value = value


def save(nodes: Mapping[str, Node], optimizer: Any, path: str | os.PathLike[str]) -> None:
    """A failure leaves an existing file as it was."""
    import zipfile  # slow to import, and few need it

    arrays: dict[str, Any] = {name: node.value for name, node in stored_nodes(nodes).items()}
    if optimizer is not None:
        arrays[_TRAINING + "optimizer"] = type(optimizer).__name__
        for name, node in nodes.items():
            if isinstance(node, Parameter):
                state = optimizer.state.get(node, State())
                parts: dict[str, Any] = {"steps": node.steps, "t": state.t}
                parts |= zip(optimizer.moments, state.moments, strict=False)
                arrays |= {f"{_TRAINING}{part}/{name}": array for part, array in parts.items()}
    # np.savez takes the names as keywords, so it can't save a Parameter called "file".
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(nodes: Mapping[str, Node], optimizer: Any, path: str | os.PathLike[str]) -> None:
    """If anything doesn't fit, nothing changes."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = {name: archive[f"{name}.npy"] for name in archive.files}
        except Exception as error:  # a damaged archive can raise nearly anything
            raise ValueError(f"{file.name} is damaged, or is not a .npz file of numbers: {error}") from None
    stored = stored_nodes(nodes)
    extra = [name for name in arrays if name.startswith(_TRAINING) and name not in stored]
    training = {name.removeprefix(_TRAINING): arrays.pop(name) for name in extra}
    states = {} if optimizer is None else _states(stored, optimizer, training)
    _pool_shared_statistics(stored, arrays)
    assign(stored, arrays)
    for parameter, (steps, state) in states.items():
        parameter.steps, optimizer.state[parameter] = steps, state


def _states(
    nodes: Mapping[str, Stored], optimizer: Any, training: Mapping[str, Any]
) -> dict[Parameter, tuple[int, State]]:
    """Each Parameter's count of steps, and what the optimiser remembered of it."""
    saved, given = printable(str(training.get("optimizer", "no optimiser"))), type(optimizer).__name__
    if saved != given:
        raise ValueError(f"the file holds the state of {saved}, not of {given}: load it without one")
    states = {}
    for name, node in nodes.items():
        if not isinstance(node, Parameter):
            continue
        try:
            steps, t = (int(training[f"{part}/{name}"]) for part in ("steps", "t"))
            moments = [training[f"{part}/{name}"].astype(node.dtype) for part in optimizer.moments if t]
        except KeyError as error:
            raise ValueError(f"the file doesn't fit the graph and the optimiser: it lacks {error}") from None
        states[node] = steps, State(t, moments, node.value.shape)
    return states


def _pool_shared_statistics(nodes: Mapping[str, Stored], arrays: dict[str, Any]) -> None:
    """Version 0.2.0 saved one set for each use of a gain, with one more _ after each name."""
    for name in (name for name in nodes if name.endswith(".running_mean")):
        gain, ends = name.removesuffix(".running_mean"), [""]
        while (other := f"{name}{ends[-1]}_") in arrays and other not in nodes:
            ends.append(f"{ends[-1]}_")
        keys = [[f"{gain}.{role}{end}" for end in ends] for role in ("running_mean", "running_var")]
        if len(ends) > 1 and all(key in arrays for each in keys for key in each):
            means, variances = (np.array([arrays.pop(key) for key in each]) for each in keys)
            arrays[name], arrays[keys[1][0]] = means.mean(0), variances.mean(0) + means.var(0)
            note = f"The file has {len(ends)} sets of statistics for {gain!r}. They were pooled."
            warnings.warn(note, stacklevel=4)
