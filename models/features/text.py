"""A matrix of word counts: scikit-learn's vectoriser, with a careful tokenizer."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from ..inputs import check_choice
from .words import letter_runs, normalize, tokenize

Tokenizer = Callable[[str], list[str]]


@dataclass(eq=False, repr=False, kw_only=True)
class BagOfWords(CountVectorizer):  # type: ignore[misc]
    """Turn documents into a sparse matrix with a row per document and a column per term.

    A cell is the term's count, or 0 or 1 with `binary`. `tfidf` weights the cells by how rare the term is
    and scales each row to length 1. The other parameters are those of scikit-learn's CountVectorizer, but
    `stop_words` are normalised and split as the documents are.
    """

    binary: bool = False
    tfidf: bool = False
    ngram_range: tuple[int, int] = (1, 1)
    min_df: float = 1
    max_df: float = 1.0
    max_features: int | None = None
    stop_words: str | list[str] | None = None
    lowercase: bool = True
    tokenizer: Tokenizer | None = tokenize

    # CountVectorizer's remaining options, which are fixed here.
    input = "content"
    analyzer = "word"
    dtype = np.int64
    encoding = "utf-8"
    decode_error = "strict"
    preprocessor = strip_accents = token_pattern = vocabulary = None

    def fit_transform(self, raw_documents: Iterable[str], y: Any = None) -> Any:
        """Learn the vocabulary, and return the documents' matrix."""
        check_choice("tfidf", self.tfidf, (True, False))
        self.symbols_are_words_ = True
        try:
            counts = super().fit_transform(_documents(raw_documents))
        except ValueError as error:
            if "empty vocabulary" not in str(error):
                raise
            message = "The documents hold no words, or only stop words, or too few for ngram_range."
            raise ValueError(message) from None
        if self.tfidf:
            self.idf_ = TfidfTransformer().fit(counts).idf_
        return self._weigh(counts)

    def transform(self, raw_documents: Iterable[str]) -> Any:
        """The documents' matrix. Terms outside the vocabulary are ignored."""
        return self._weigh(super().transform(_documents(raw_documents)))

    def build_analyzer(self) -> Tokenizer:
        """Return the function from a document to its terms."""
        shortest, longest = self.ngram_range
        if not 1 <= shortest <= longest:
            raise ValueError(f"ngram_range must be like (1, 2), counting from 1, got {self.ngram_range}.")
        words_of = self._word_splitter()
        if stop_words := self.get_stop_words():
            words_of = _without(map(words_of, stop_words), words_of)
        plain = CountVectorizer(tokenizer=words_of, lowercase=False, ngram_range=self.ngram_range)
        return words_of if longest == 1 else plain.build_analyzer()

    def _word_splitter(self) -> Tokenizer:
        tokenizer, lowercase = self.tokenizer, self.lowercase
        if tokenizer is not None and tokenizer is not tokenize:
            return lambda text: list(tokenizer(normalize(text, lowercase)))
        has_symbols = getattr(self, "symbols_are_words_", True)
        return partial(tokenize if has_symbols else letter_runs, lowercase=lowercase)

    def _weigh(self, counts: Any) -> Any:
        return preprocessing.normalize(counts.multiply(self.idf_).tocsr()) if self.tfidf else counts


def _without(stop_phrases: Iterable[list[str]], words_of: Tokenizer) -> Tokenizer:
    """`words_of`, less the stop words. Those of several words, such as "bao giờ", go only as a whole."""
    phrases = {tuple(phrase) for phrase in stop_phrases}
    lengths = set(map(len, phrases))

    def kept_words(text: str) -> list[str]:
        words = tuple(words_of(text))
        dropped: set[int] = set()
        for start, length in product(range(len(words)), lengths):
            if words[start : start + length] in phrases:
                dropped.update(range(start, start + length))
        return [word for place, word in enumerate(words) if place not in dropped]

    return kept_words


def _documents(corpus: Any) -> list[str]:
    """The corpus as a list of texts. A table with one column gives its rows."""
    if isinstance(corpus, str | bytes):
        raise ValueError("Expected a list of documents, not one text. Write [text] for a single document.")
    if isinstance(corpus, Mapping):  # going through it would give its keys
        raise ValueError("Expected a list of documents, not a mapping. Pass its values, or one of them.")
    if getattr(corpus, "ndim", 1) == 2:
        if corpus.shape[1] != 1:
            raise ValueError(f"Expected one column of documents, but the table has {corpus.shape[1]}.")
        corpus = np.asarray(corpus)[:, 0]
    documents = corpus.tolist() if hasattr(corpus, "tolist") else list(corpus)
    for row, document in enumerate(documents):
        if not isinstance(document, str):
            raise ValueError(f'The document in row {row} is {document!r}, not text. Use "" for an empty one.')
    return documents
