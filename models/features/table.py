"""From a table of numbers, categories and free text, blanks and all, to what a model can learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from ..inputs import Array
from .cells import cell_key, match_names, spellings, tidy
from .text import BagOfWords

Kind = Literal["number", "category", "text"]
Encoding = Literal["scaled", "plain", "cells", "categories"]


@dataclass
class Column:
    """What the training rows showed of one column."""

    name: str
    kind: Kind
    typical: float | str = ""  # the median, which fills blanks, or the commonest category
    categories: list[str] = field(default_factory=list)  # commonest first; "" stands for a blank
    low: float = 0.0
    high: float = 0.0
    mean: float = 0.0
    scale: float = 1.0
    words: BagOfWords | None = None


class TableEncoder(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """Encode the columns of a DataFrame that `kinds` names. They are found by name, in any order.

    `encoding` is one of:
    - "plain": blank numbers become the median, a category becomes 0/1 columns (all 0 for an unseen one),
      and text goes through a copy of `words`;
    - "scaled": the same, with numbers standardised;
    - "cells": a DataFrame with tidied categories and NaN for blanks, for models that take a table as it is;
    - "categories": a DataFrame in which every cell, a number or a blank too, is a category.

    `target`, `file_columns`, `decimal` and `decimals` (of columns with a mark of their own) record how the
    training file was laid out, for reading later ones.
    After `fit`, `columns_` describes each column, and `examples_` holds a typical row for each class.
    """

    BLANK = "(blank)"
    MAX_DENSE_CATEGORIES = 100  # more 0/1 columns than this are kept sparse

    def __init__(
        self,
        kinds: Mapping[str, Kind],
        *,
        encoding: Encoding = "scaled",
        words: BagOfWords | None = None,
        target: str = "label",
        file_columns: Sequence[str] = (),
        decimal: str = ".",
        decimals: Mapping[str, str] | None = None,
    ) -> None:
        self.kinds = kinds
        self.encoding = encoding
        self.words = words
        self.target = target
        self.file_columns = file_columns
        self.decimal = decimal
        self.decimals = decimals

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Learn the fills, scales, categories and vocabularies."""
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> Any:
        """Learn from the rows and encode them."""
        cells = self._read(X)
        columns = [_describe(name, kind, cells[name]) for name, kind in self.kinds.items()]
        parts = []
        for column in columns:
            if column.kind == "text" and not self._keeps_cells:
                column.words = clone(self.words or BagOfWords())
                try:
                    parts.append(column.words.fit_transform(cells[column.name]))
                except ValueError as error:
                    raise ValueError(f"The column {column.name!r} can't be used as text. {error}") from None
            else:
                parts.append(self._encode(column, cells[column.name]))
        self.columns_ = columns
        self.feature_names_in_ = np.array(list(self.kinds), dtype=object)
        self.n_features_in_ = len(columns)
        self.examples_ = [] if y is None else _examples(columns, cells, y)
        return self._join(parts)

    def transform(self, X: pd.DataFrame) -> Any:
        """Encode the rows. Extra columns are ignored."""
        check_is_fitted(self)
        cells = self._read(X)
        return self._join([self._encode(column, cells[column.name]) for column in self.columns_])

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Names such as "age", "sex = male" and "message: free"."""
        names = []
        for column in self.columns_:
            if column.kind == "number" or self._keeps_cells:
                names.append(column.name)
            elif column.words:
                prefix = f"{column.name}: " if len(self.columns_) > 1 else ""
                names += [prefix + term for term in column.words.get_feature_names_out()]
            else:
                names += [f"{column.name} = {category or self.BLANK}" for category in column.categories]
        return np.array(names, dtype=object)

    @property
    def _keeps_cells(self) -> bool:
        return self.encoding in ("cells", "categories")

    def _read(self, X: Any) -> dict[str, pd.Series]:
        """Each wanted column's cells: floats for a number, and strings for text."""
        if not isinstance(X, pd.DataFrame):  # a list of dicts, or of texts for a model of one column
            X = pd.DataFrame(X)
            if X.columns.tolist() == [0] and len(self.kinds) == 1:
                X.columns = list(self.kinds)
        found = match_names(self.kinds, X.columns[~X.columns.duplicated(keep=False)])
        if missing := [repr(name) for name in self.kinds if name not in found]:
            raise ValueError(f"The model needs exactly one column each named {', '.join(missing)}.")
        read = {"number": _numbers, "category": _categories, "text": _texts}
        return {name: read[kind](X[found[name]]) for name, kind in self.kinds.items()}

    def _encode(self, column: Column, cells: pd.Series) -> Any:
        """One column's share of the result."""
        if column.kind == "category":
            places = _places(column.categories, cells)
            if self._keeps_cells:
                blank, unseen = (np.nan, np.nan) if self.encoding == "cells" else (self.BLANK, "(unseen)")
                known = [category or blank for category in column.categories]
                return np.array([*known, unseen], dtype=object)[places]
            rows = np.flatnonzero(places >= 0)
            shape = len(cells), len(column.categories)
            return sparse.coo_matrix((np.ones(len(rows)), (rows, places[rows])), shape)
        if column.words:
            return column.words.transform(cells)
        values = cells.to_numpy()
        if self._keeps_cells:
            return (
                values
                if self.encoding == "cells"
                else [tidy(value) or self.BLANK for value in values.tolist()]
            )
        values = np.where(np.isnan(values), column.typical, values)[:, None]
        if self.encoding == "scaled":
            values -= column.mean
            values /= column.scale
        return values

    def _join(self, parts: list[Any]) -> Any:
        if self._keeps_cells:
            return pd.DataFrame(dict(zip(self.kinds, parts, strict=True)))
        categories = sum(len(column.categories) for column in self.columns_)
        if "text" in self.kinds.values() or categories > self.MAX_DENSE_CATEGORIES:
            return sparse.hstack([sparse.csr_matrix(part) for part in parts], "csr", np.float64)
        dense = [part.toarray(order="F") if sparse.issparse(part) else part for part in parts]
        shape = len(dense[0]), sum(part.shape[1] for part in dense)
        return np.concatenate(dense, axis=1, out=np.empty(shape, order="F"))  # column by column is fastest


def _numbers(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "fiub":
        return cells if cells.dtype == np.float64 else cells.astype(float)
    numbers = pd.to_numeric(cells.astype(object), errors="coerce").astype(float)
    for row, cell in cells[numbers.isna()].items():
        if cell_key(cell):
            raise ValueError(f"The column {cells.name!r} holds numbers, but row {row} has {cell!r}.")
    return numbers


def _categories(cells: pd.Series) -> pd.Series:
    return cells.astype(object) if cells.dtype == "category" else cells  # which also lists unused values


def _texts(cells: pd.Series) -> pd.Series:
    return pd.Series([cell if isinstance(cell, str) else tidy(cell) for cell in cells.tolist()], dtype=object)


def _places(categories: list[str], cells: pd.Series) -> Array:
    """Each cell's place among the categories, or -1."""
    place_of = {cell_key(category): place for place, category in enumerate(categories)}
    codes, distinct = pd.factorize(cells)  # a NaN gets the code -1, and so the last entry
    places: Array = np.array([place_of.get(cell_key(cell), -1) for cell in [*distinct, ""]])[codes]
    return places


def _describe(name: str, kind: Kind, cells: pd.Series) -> Column:
    if kind == "category":
        found = spellings(cells)
        categories = [ways[0] for key, ways in found.items() if key]
        categories += [""] * bool("" in found or cells.hasnans)
        return Column(name, kind, categories[0], categories)
    if kind == "text":
        return Column(name, kind)
    values = cells.to_numpy()
    values = values[~np.isnan(values)]
    if not len(values):
        return Column(name, kind, 0.0)
    low, high = float(values.min()), float(values.max())
    size = max(-low, high)  # squares of numbers such as 1e-200 would vanish
    scale = float((values / size).std() * size) if low < high else 1.0
    return Column(name, kind, float(np.median(values)), [], low, high, float(values.mean()), scale)


def _examples(columns: list[Column], cells: dict[str, pd.Series], y: Any) -> list[dict[str, float | str]]:
    """A made-up row for each of a few classes. Models get shared, so none stands for under ten rows."""
    sample = np.arange(0, len(y), 1 + len(y) // 2000)
    classes = pd.factorize(np.asarray(y)[sample])[0]
    examples: dict[int, dict[str, float | str]] = {
        n: {} for n in np.flatnonzero(np.bincount(classes) >= 10)[:5].tolist()
    }
    for column in columns:
        sampled = cells[column.name].iloc[sample]
        if column.words:
            counts, terms = column.words.transform(sampled), column.words.get_feature_names_out()
        for number, example in examples.items():
            if column.words:
                inside = np.ravel(counts[classes == number].mean(axis=0))
                outside = np.ravel(counts[classes != number].sum(axis=0)) / len(sample)
                telling = " ".join(terms[np.argsort(4 * outside - inside, kind="stable")[:5]])
                example[column.name] = " ".join(dict.fromkeys(telling.split()))  # word pairs overlap
            else:
                example[column.name] = _describe(column.name, column.kind, sampled[classes == number]).typical
    return list(examples.values())
