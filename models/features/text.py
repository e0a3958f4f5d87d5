"""Words from text, and a matrix of their counts: scikit-learn's vectoriser with a careful tokenizer."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

Numbers = NDArray[np.int64]


def tokenize(text: str) -> list[str]:
    """The words of `text`, in lower case and in one spelling however their accents were typed.

    >>> tokenize("Cô y tá ở Ý, Hòa!")
    ['cô', 'y', 'tá', 'ở', 'ý', 'hoà']
    """
    return _normalize(text).split()


class _PlainForms(dict[int, str]):
    """A table for `str.translate` that keeps what words are made of, filled in as characters are met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category == "Cf" or "VARIATION SELECTOR" in unicodedata.name(character, ""):
            self[code] = ""  # invisible, like the soft hyphen
        elif category[0] in "LN" or category in ("Mn", "Mc"):
            self[code] = unicodedata.normalize("NFKC", character)
        else:
            self[code] = " "
        return self[code]


_PLAIN_FORMS = _PlainForms({ord("_"): "_", ord("\n"): "\n", ord("\N{ZERO WIDTH SPACE}"): " "})

# A Vietnamese syllable that ends in oa, oe or uy may carry its tone on either vowel: hòa or hoà.
_TONE_MOVED = {
    unicodedata.normalize("NFC", first + tone + second): unicodedata.normalize("NFC", first + second + tone)
    for first, second in ("oa", "oe", "uy")
    for tone in "\u0300\u0301\u0303\u0309\u0323"
}
_TONE_ON_FIRST = re.compile(rf"(?:{'|'.join(_TONE_MOVED)})(?![^\W_])")


def _normalize(text: str) -> str:
    """`text` with its words in one spelling and only blanks between them. Lines stay lines."""
    text = unicodedata.normalize("NFC", text).translate(_PLAIN_FORMS).lower()
    if text.isascii():
        return text
    return _TONE_ON_FIRST.sub(lambda vowels: _TONE_MOVED[vowels[0]], unicodedata.normalize("NFC", text))


class BagOfWords(CountVectorizer):  # type: ignore[misc]
    """Turn documents into a sparse matrix with a row per document and a column per term.

    A cell is the term's count, or 0 or 1 with `binary`. `tfidf` weights the cells by how rare the term is
    and scales each row to length 1. The other parameters are those of scikit-learn's CountVectorizer.
    """

    # CountVectorizer's remaining options, which are fixed here.
    input, analyzer, dtype, lowercase = "content", "word", np.int64, False
    preprocessor = stop_words = strip_accents = token_pattern = vocabulary = None
    tokenizer = staticmethod(tokenize)

    _parameter_constraints = {**CountVectorizer._parameter_constraints, "tfidf": ["boolean"]}

    def __init__(
        self,
        *,
        binary: bool = False,
        tfidf: bool = False,
        ngram_range: tuple[int, int] = (1, 1),
        min_df: float = 1,
        max_df: float = 1.0,
        max_features: int | None = None,
    ) -> None:
        self.binary = binary
        self.tfidf = tfidf
        self.ngram_range = ngram_range
        self.min_df = min_df
        self.max_df = max_df
        self.max_features = max_features

    def fit_transform(self, raw_documents: Iterable[str], y: Any = None) -> Any:
        """Learn the vocabulary, and return the documents' matrix."""
        counts = super().fit_transform(_documents(raw_documents))
        if self.tfidf:
            self.idf_ = TfidfTransformer().fit(counts).idf_
        return self._weigh(counts)

    def transform(self, raw_documents: Iterable[str]) -> Any:
        """The documents' matrix. Terms outside the vocabulary are ignored."""
        return self._weigh(super().transform(_documents(raw_documents)))

    def _weigh(self, counts: Any) -> Any:
        if not self.tfidf:
            return counts
        weights = TfidfTransformer()
        weights.idf_ = self.idf_
        return weights.transform(counts)

    def _count_vocab(self, documents: list[str], fixed_vocab: bool) -> tuple[dict[str, int], Any]:
        """CountVectorizer's counting step, with the same result, done on arrays instead of word by word."""
        if fixed_vocab and 0 < len(documents) < 10:  # too few to repay setting up the arrays
            return self.vocabulary_, super()._count_vocab(documents, fixed_vocab)[1]
        vocabulary = self.vocabulary_ if fixed_vocab else {}
        found_rows, found_columns = [], []
        for terms, numbers, rows in _ngrams(*_numbered_words(documents), *self.ngram_range):
            if not fixed_vocab:
                vocabulary.update(zip(sorted(terms), count(len(vocabulary))))
            columns = np.fromiter(map(vocabulary.get, terms, repeat(-1)), np.int32, len(terms))[numbers]
            found_rows.append(rows[columns >= 0])
            found_columns.append(columns[columns >= 0])
        if not vocabulary:
            raise ValueError("The documents hold no words, or too few for ngram_range.")
        cells = np.concatenate(found_rows), np.concatenate(found_columns)
        ones = np.ones(len(cells[0]), self.dtype)
        return vocabulary, sparse.csr_matrix((ones, cells), shape=(len(documents), len(vocabulary)))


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


def _numbered_words(documents: list[str]) -> tuple[list[str], Numbers, Numbers]:
    """The distinct words; and for each word of the running text, its place among them and its document.

    The pieces between blanks repeat a great deal, so each distinct piece is tokenized only once.
    """
    piece_numbers: dict[str, int] = defaultdict(count().__next__)
    running: list[int] = []
    ends = [0]
    for document in documents:
        running += map(piece_numbers.__getitem__, document.split())
        ends.append(len(running))
    pieces = np.fromiter(running, np.int64, len(running))

    word_numbers: dict[str, int] = defaultdict(count().__next__, {"|": -1})  # a bar ends each piece
    tokens = _normalize("\n".join([*piece_numbers, ""])).replace("\n", " | ").split()
    numbers = np.fromiter(map(word_numbers.__getitem__, tokens), np.int64, len(tokens))
    words, spelt_out = list(word_numbers)[1:], numbers[numbers >= 0]
    sizes = np.diff(np.flatnonzero(numbers < 0), prepend=-1) - 1

    # Replace each piece of the running text by its stretch of `spelt_out`.
    lengths = sizes[pieces]
    shifts = np.repeat(sizes.cumsum()[pieces] - lengths.cumsum(), lengths)
    rows = np.repeat(np.arange(len(documents)), np.diff(ends))
    return words, spelt_out[np.arange(len(shifts)) + shifts], np.repeat(rows, lengths)


def _ngrams(
    words: list[str], word_numbers: Numbers, rows: Numbers, shortest: int, longest: int
) -> Iterator[tuple[list[str], Numbers, Numbers]]:
    """For each length, the distinct n-grams; and each occurrence's place among them and its document."""
    if not 1 <= shortest <= longest:
        raise ValueError(f"ngram_range must be like (1, 2), counting from 1, not {(shortest, longest)}.")
    terms, numbers, ends = words, word_numbers, np.arange(len(rows))
    goes_on = np.append(rows[1:] == rows[:-1], False)  # is the next word in the same document?
    for length in range(1, longest + 1):
        if length > 1:  # an n-gram is a shorter one and the next word
            growing = goes_on[ends]
            ends = ends[growing] + 1
            pairs, numbers = np.unique(
                numbers[growing] * len(words) + word_numbers[ends], return_inverse=True
            )
            heads, tails = np.divmod(pairs, len(words))
            terms = [f"{terms[h]} {words[t]}" for h, t in zip(heads.tolist(), tails.tolist(), strict=True)]
        if length >= shortest:
            yield terms, numbers, rows[ends]
