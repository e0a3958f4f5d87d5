"""Model files: a zip of one JSON document and plain arrays. docs/model-format.md describes the format.

A file names each object's class, and lists its settings and public attributes. `_upgraded` converts those of
an earlier version, and a class's `_prepare()` then derives its private working state from them.
"""

import inspect
import json
import math
import os
import re
import zipfile
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from tinygraph.common.files import replacing

from .features.columns import Column
from .features.formats import NumberFormat
from .features.table import TableEncoder
from .features.text import BagOfWords
from .features.words import tokenize
from .inputs import Array
from .logistic.estimator import LogisticRegression
from .moments import Moments
from .naive_bayes.bernoulli import BernoulliNB
from .naive_bayes.categorical import CategoricalNB
from .naive_bayes.gaussian import GaussianNB
from .naive_bayes.mixed import MixedNB
from .naive_bayes.multinomial import ComplementNB, MultinomialNB
from .network.mlp import MLPClassifier
from .threshold import ThresholdPipeline

FORMAT, VERSION = "tinygraph-model", 3
MAX_EXPANSION = 200  # `save` doesn't compress, but someone may have zipped the file again
_NESTED = (list, dict)
_SETTER = re.compile(r"set_output|set_\w+_request")  # attributes that hold the arguments of such a call

# The only classes that a file may hold. Nothing is ever imported by a name from a file.
_CLASSES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(LogisticRegression, MLPClassifier),
        *(BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MixedNB, MultinomialNB, Moments),
        *(BagOfWords, Column, NumberFormat, TableEncoder, ThresholdPipeline),
        *(Pipeline, StandardScaler, MinMaxScaler),
    )
}


class ModelFileError(ValueError):
    """The file is damaged, not a model file, or from a newer release."""


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model or Pipeline to `path`. A failure leaves an existing file as it was."""
    arrays: dict[str, Array] = {}
    document = {"format": FORMAT, "version": VERSION, "model": _describe(model, arrays)}
    check_is_fitted(model)
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(document, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code from the file is run."""
    with open(path, "rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            if sum(member.file_size for member in archive.infolist()) > MAX_EXPANSION * os.path.getsize(path):
                raise ValueError(f"it unpacks to over {MAX_EXPANSION} times its size")
            document = json.loads(archive.read("model.json"))
            version = document["version"]
            if document["format"] != FORMAT or version < 1:
                raise ValueError("it declares another format")
            if version <= VERSION:
                model = _rebuild(document["model"], cache(partial(_read_array, archive)), version)
                check_is_fitted(model)
                return model
        except Exception as error:  # damage shows up in zipfile, json or NumPy, as almost any exception
            raise ModelFileError(f"{path} is damaged or is not a tinygraph model file ({error}).") from error
    raise ModelFileError(
        f"{path} is a version {version} model file, from a newer tinygraph. "
        f"This one reads up to version {VERSION}: upgrade it."
    )


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # the checksum is only tested at the end
            raise ValueError(f"{name} is longer than its array")
    return array


def _describe(value: Any, arrays: dict[str, Array]) -> Any:
    """`value` as JSON. What JSON lacks becomes an object with a "type", and arrays go into `arrays`."""
    describe = partial(_describe, arrays=arrays)
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "OT":
            return {"type": "objects", "shape": value.shape, "items": describe(value.ravel().tolist())}
        name = f"arrays/{len(arrays)}.npy"
        arrays[name] = np.asarray(value)
        return {"type": "array" if isinstance(value, np.ndarray) else "scalar", "file": name}
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | range):
        if set(map(type, value)) <= {str, int}:  # a vocabulary is long, and is JSON already
            return list(value)
        return [describe(item.item() if isinstance(item, np.integer | np.str_) else item) for item in value]
    if isinstance(value, tuple):
        return {"type": "tuple", "items": describe(list(value))}
    if isinstance(value, dict):
        return {"type": "dict", "keys": describe(list(value)), "values": describe(list(value.values()))}
    if isinstance(value, np.random.RandomState):
        return {"type": "random", "state": describe(value.get_state())}
    name = type(value).__name__
    if _CLASSES.get(name) is not type(value):
        raise TypeError(
            f"A model file can't hold a {type(value).__module__}.{name}. "
            f"It holds plain data and these: {', '.join(_CLASSES)}."
        )
    attributes = {key: describe(item) for key, item in _attributes(value).items()}
    return {"type": "object", "class": name, "attributes": attributes}


def _attributes(model: Any) -> dict[str, Any]:
    """The settings and what was learnt, with the choices made by `set_output` and `set_fit_request`."""
    state = vars(model)
    attributes = {name: value for name, value in state.items() if not name.startswith("_")}
    attributes.pop("memory", None)  # a Pipeline's cache folder on this machine
    if attributes.get("tokenizer") is tokenize:  # the default; no other function can be saved
        del attributes["tokenizer"]
    if "_sklearn_output_config" in state:
        attributes["set_output"] = state["_sklearn_output_config"]
    for method in ("fit", "partial_fit", "score", "transform", "inverse_transform"):
        if "_metadata_request" in state and hasattr(model, f"set_{method}_request"):
            attributes[f"set_{method}_request"] = getattr(state["_metadata_request"], method).requests
    return attributes


def _rebuild(node: Any, read_array: Callable[[str], Array], version: int) -> Any:
    """The inverse of `_describe`."""
    if not isinstance(node, _NESTED):
        return node
    rebuild = partial(_rebuild, read_array=read_array, version=version)
    match node:
        case list():
            return [rebuild(item) if isinstance(item, _NESTED) else item for item in node]
        case {"type": "array", "file": name}:
            return read_array(name)
        case {"type": "scalar", "file": name}:
            return read_array(name)[()]
        case {"type": "objects", "shape": shape, "items": items}:
            return np.fromiter(rebuild(items), object).reshape(shape)
        case {"type": "float", "value": text}:
            return float(text)
        case {"type": "tuple", "items": items}:
            return tuple(rebuild(items))
        case {"type": "dict", "keys": keys, "values": values}:
            return dict(zip(rebuild(keys), rebuild(values), strict=True))
        case {"type": "random", "state": state}:
            generator = np.random.RandomState()
            generator.set_state(rebuild(state))
            return generator
        case {"type": "object", "class": name, "attributes": stored} if name in _CLASSES:
            return _construct(_CLASSES[name], {key: rebuild(value) for key, value in stored.items()}, version)
    raise ValueError(f"it holds an unknown {node.get('class', node.get('type'))!r}")


@cache
def _settings_of(kind: Any) -> set[str]:
    return inspect.signature(kind).parameters.keys() - {"memory"}  # a cache folder would hold pickles


def _construct(kind: Any, attributes: dict[str, Any], version: int) -> Any:
    """Go through the constructor, so that a setting newer than the file gets its default."""
    settings = _settings_of(kind)
    calls = {name: attributes.pop(name) for name in list(attributes) if _SETTER.fullmatch(name)}
    for name in attributes.keys() - settings:
        if name == "memory" or hasattr(kind, name):  # a method, or an option that the class has fixed
            raise ValueError(f"it sets {kind.__name__}.{name}")
    attributes = _upgraded(kind, attributes, version)
    model = kind(**{name: value for name, value in attributes.items() if name in settings})
    state = {name: value for name, value in attributes.items() if name not in settings}
    vars(model).update(state)
    for name, arguments in calls.items():
        with config_context(enable_metadata_routing=True):
            getattr(model, name)(**arguments)
    if hasattr(model, "_prepare") and any(name.endswith("_") for name in state):
        with np.errstate(all="ignore"):  # as in a fit
            model._prepare()
    return model


def _upgraded(kind: Any, attributes: dict[str, Any], version: int) -> dict[str, Any]:
    """An object's attributes as today's version has them."""
    if version < 2:  # it held working state, which has since become public or is derived on loading
        if "_alpha" in attributes:
            attributes["alpha_"] = attributes["_alpha"]
        if kind in (GaussianNB, MixedNB):
            summary = attributes["_summary"]
            attributes["moments_"] = Moments(*(summary[0] if kind is MixedNB else summary))
        if kind is MLPClassifier:
            attributes["offset_"] = None
        if "columns_" in attributes:  # a TableEncoder had decimal marks, but no units or examples' classes
            attributes["example_classes_"] = []
            for column in attributes["columns_"]:
                mark = (attributes.get("decimals") or {}).get(column.name, attributes.get("decimal", "."))
                settled = ",." if max(-column.low, column.high) >= 1000 else mark
                column.format = NumberFormat(mark, settled, fractions=True, unit=None)
    if version < 3 and "vocabulary_" in attributes:  # its words were only runs of letters
        attributes["symbols_are_words_"] = False
    if version < 3 and "columns_" in attributes:  # its model has learnt rare blanks by this name
        attributes["rare_blank_"] = "(unseen)"
    return {name: value for name, value in attributes.items() if not name.startswith("_")}
