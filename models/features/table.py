"""From a table of numbers, categories and free text, blanks and all, to what a model can learn from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from ..categories import BLANK, tidy
from ..inputs import Array, as_dense, check_choice
from .cells import blank_out, match_names
from .columns import Column, Kind, blanks_predict
from .formats import NumberFormat
from .numbers import ParsedCells
from .text import BagOfWords
from .words import tokenize

Encoding = Literal["scaled", "marked", "plain", "imputed", "binary", "cells", "categories"]

MAX_EXAMPLES, SAMPLE_ROWS = 5, 2000
MIN_ROWS = 10  # in a class with an example: models get shared, and must not give a person's row away


@dataclass(eq=False, repr=False, kw_only=True)
class TableEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Encode the columns of a DataFrame that `kinds` names. They are found by name, in any order.

    `encoding` is one of:
    - "plain": blank numbers become the median, a category becomes 0/1 columns (all 0 for an unseen one),
      and text goes through a copy of `words`;
    - "imputed": the same, but an unseen category becomes the training rows' mix of categories;
    - "marked": as "imputed", with a 0/1 column for blanks that differ by class;
    - "scaled": as "marked", with numbers standardised;
    - "binary": as "imputed", with 1 for any number or word count above 0;
    - "cells": a DataFrame with tidied categories and NaN for blanks, for models that take a table as it is;
    - "categories": a DataFrame in which numbers and frequent blanks are categories too. Rare blanks are "".

    Numbers may come as text, such as "1.250,5 kg". `fit` learns each column's format unless `formats` has it.
    Where the cells don't show their decimal mark, it is the column's entry in `decimals`, or else `decimal`.
    Cells in `missing`, such as "-999", count as blank.
    `target`, `file_columns`, `label_names` and `guessed_encoding` record how the training file was written.
    After `fit`, `columns_` describes each column, and `examples_` holds a typical row for each class in
    `example_classes_`.
    """

    BLANK = "(blank)"
    MAX_DENSE_CATEGORIES = 100  # more 0/1 columns than this are kept sparse

    kinds: Mapping[str, Kind] = field(kw_only=False)
    encoding: Encoding = "scaled"
    words: BagOfWords | None = None
    target: str = "label"
    file_columns: Sequence[str] = ()
    decimal: str = "."
    decimals: Mapping[str, str] | None = None
    formats: Mapping[str, NumberFormat] | None = None
    missing: Sequence[str] = ()
    label_names: Mapping[Any, str] | None = None
    guessed_encoding: str | None = None

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Learn the formats, fills, scales, categories and vocabularies."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> Any:
        """Learn from the rows and encode them."""
        return self._features(*self._fit(X, y))

    def transform(self, X: pd.DataFrame) -> Any:
        """Encode the rows, each on its own. Extra columns are ignored."""
        check_is_fitted(self)
        table, index = self._select(X)
        return self._features((column.read(table[column.name]) for column in self.columns_), index)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Names such as "age", "sex = male" and "message: free"."""
        return np.array([name for column in self.columns_ for name in self.feature_names(column)], object)

    def feature_names(self, column: Column) -> list[str]:
        """The names of one column's features."""
        if column.kind == "number" or self._keeps_cells:
            return [column.name, f"{column.name} = {self.BLANK}"] if column.blank_indicator else [column.name]
        if column.words:
            prefix = f"{column.name}: " if len(self.columns_) > 1 else ""
            return [prefix + term for term in column.words.get_feature_names_out()]
        return [f"{column.name} = {category or self.BLANK}" for category in column.categories]

    @property
    def _keeps_cells(self) -> bool:
        return self.encoding in ("cells", "categories")

    def _select(self, X: Any) -> tuple[dict[str, pd.Series], pd.Index]:
        """The wanted columns, by their names in `kinds`, and the rows' index."""
        if not isinstance(X, pd.DataFrame):  # a list of dicts, or of texts for a model of one column
            X = pd.DataFrame(X)
            if X.columns.tolist() == [0] and len(self.kinds) == 1:
                X.columns = list(self.kinds)
        found = match_names(self.kinds, X.columns[~X.columns.duplicated(keep=False)])
        if missing := [repr(name) for name in self.kinds if name not in found]:
            raise ValueError(f"The model needs exactly one column each named {', '.join(missing)}.")
        return {name: blank_out(X[found[name]], self.missing) for name in self.kinds}, X.index

    def _fit(self, X: Any, y: Any) -> tuple[list[Any], pd.Index]:
        """Learn from the rows, and return what each column read in them, and their index."""
        check_choice("encoding", self.encoding, get_args(Encoding))
        table, index = self._select(X)
        columns = [self._new_column(name, kind, table[name]) for name, kind in self.kinds.items()]
        readings = [column.learn(table[column.name]) for column in columns]
        classes = None if y is None else pd.factorize(np.ravel(y), use_na_sentinel=False)[0]
        for column, values in zip(columns, readings, strict=True):
            if column.kind == "number" and self.encoding in ("marked", "scaled"):
                column.blank_indicator = blanks_predict(np.isnan(values), classes)
        self.columns_, self.rare_blank_ = columns, ""  # which CategoricalNB skips
        self.feature_names_in_ = np.array(list(self.kinds), dtype=object)
        self.n_features_in_ = len(columns)
        self.example_classes_, self.examples_ = ([], []) if y is None else self._examples(readings, y)
        return readings, index

    def _new_column(self, name: str, kind: Kind, cells: pd.Series) -> Column:
        check_choice(f"The kind of {name!r}", kind, get_args(Kind))
        if kind == "number":
            given, decimal = (self.formats or {}).get(name), (self.decimals or {}).get(name, self.decimal)
            return Column(name, kind, format=given or NumberFormat.learn(ParsedCells(cells), decimal))
        is_counted = kind == "text" and not self._keeps_cells
        has_words = is_counted and (len(self.kinds) == 1 or any(tokenize(tidy(cell)) for cell in cells))
        return Column(name, kind, words=clone(self.words or BagOfWords()) if has_words else None)

    def _examples(self, readings: list[Any], y: Any) -> tuple[list[Any], list[dict[str, Any]]]:
        """A few classes, and a made-up row that is typical of each, for the web form to offer."""
        sample = slice(None, None, 1 + len(y) // SAMPLE_ROWS)
        codes, classes = pd.factorize(np.ravel(y)[sample])
        chosen = np.flatnonzero(np.bincount(codes) >= MIN_ROWS)[:MAX_EXAMPLES]
        pairs = [(column, values[sample]) for column, values in zip(self.columns_, readings, strict=True)]
        groups = [codes == code for code in chosen]
        rows = [{column.name: column.typical_of(values, own) for column, values in pairs} for own in groups]
        return classes[chosen].tolist(), rows

    def _encode(self, column: Column, values: Any) -> Any:
        """One column's features, from what it read."""
        if column.kind == "category":
            return self._encode_categories(column, values)
        if self.encoding == "cells":
            return np.asarray(values, float if column.kind == "number" else object)
        if self.encoding == "categories":
            return [tidy(value) or self.BLANK for value in values.tolist()]
        if column.kind == "number":
            blank = np.isnan(values)
            values = np.where(blank, column.typical, values.astype(float, copy=False))
            if self.encoding == "scaled":
                values -= column.mean
                values /= column.scale
            values = np.column_stack([values, blank]) if column.blank_indicator else values[:, None]
        elif not column.words:  # the training rows had no word in it
            return np.empty((len(values), 0))
        return (values > 0).astype(float) if self.encoding == "binary" else values

    def _encode_categories(self, column: Column, codes: Array) -> Any:
        unknown = codes < 0
        if "" in column.categories:
            codes = np.where(codes == BLANK, column.categories.index(""), codes)
        if self._keeps_cells:
            labels = [self.BLANK, "(unseen)", getattr(self, "rare_blank_", "")]
            blank, unseen, rare = [np.nan] * 3 if self.encoding == "cells" else labels
            known = [category or blank for category in column.categories]
            return np.array([*known, unseen, rare], object)[codes]  # UNSEEN and BLANK count from the end

        rows = np.flatnonzero(codes >= 0)
        shape = len(codes), len(column.categories)
        one_hot = sparse.coo_matrix((np.ones(len(rows)), (rows, codes[rows])), shape)
        if self.encoding == "plain" or not unknown.any():
            return one_hot
        # All zeros would be evidence: it is further from the common category than from the rare ones.
        averaged = unknown if self.encoding in ("marked", "scaled") else codes < 0
        shares = np.pad(column.shares, (0, shape[1] - len(column.shares)))
        return one_hot + sparse.csr_matrix(averaged[:, None]) @ sparse.csr_matrix(shares)

    def _features(self, readings: Iterable[Any], index: pd.Index) -> Any:
        parts = map(self._encode, self.columns_, readings)
        if self._keeps_cells:
            return pd.DataFrame(dict(zip(self.kinds, parts, strict=True)), index)
        categories = sum(len(column.categories) for column in self.columns_)
        chosen = getattr(self, "_sklearn_output_config", {})
        output = chosen.get("transform", get_config()["transform_output"])
        if output == "default" and ("text" in self.kinds.values() or categories > self.MAX_DENSE_CATEGORIES):
            return sparse.hstack([sparse.csr_matrix(part) for part in parts], "csr", np.float64)
        features = np.empty((len(index), len(self.get_feature_names_out())), order="F")
        start = 0
        for part in parts:  # one at a time, which halves the memory
            features[:, start : start + part.shape[1]] = as_dense(part)
            start += part.shape[1]
        return features
