"""Sizes: numbers, names such as "n", and arithmetic on them, such as n − k + 1."""

import math
import operator
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache, partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..common.spelling import Symbolic, build

Size = int | str
Monomial = tuple[str, ...]  # a product of names, sorted; () is the number 1
Polynomial = Mapping[Monomial, int]  # the coefficient of each monomial


class Quotient(str):
    """top // bottom, where the division is not exact. A polynomial treats it as one more name."""

    top: Size
    bottom: Size


def _operator(ufunc: np.ufunc) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    """The methods for a size on the left of an operator, and on the right."""
    return lambda a, b: _arithmetic(ufunc, a, b), lambda b, a: _arithmetic(ufunc, a, b)


class NamedSize(str):
    """A size that is known only when the graph runs. It is equal to its text, so `X.shape == ("n", 3)`.

    With whole numbers and other sizes, + − * // % give a size. Any other arithmetic gives a node.
    A comparison is true only if it holds for every value of the names.
    """

    terms: Polynomial

    def __new__(cls, text: str, terms: Polynomial | None = None) -> "NamedSize":
        size = super().__new__(cls, text)
        size.terms = terms or {(str(text),): 1}
        return size

    __add__, __radd__ = _operator(np.add)
    __sub__, __rsub__ = _operator(np.subtract)
    __mul__, __rmul__ = _operator(np.multiply)
    __floordiv__, __rfloordiv__ = _operator(np.floor_divide)
    __truediv__, __rtruediv__ = _operator(np.divide)
    __pow__, __rpow__ = _operator(np.power)

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other

    def __rmod__(self, other: Any) -> Any:
        return other - other // self * self

    def __neg__(self) -> Any:
        return 0 - self

    def __lt__(self, other: Any) -> bool:
        if type(other) is int and other <= 1 and self.terms == {(self,): 1}:  # each new op asks this
            return False
        return _is_positive(other - self)

    def __le__(self, other: Any) -> bool:
        return _is_positive(other - self + 1)

    def __gt__(self, other: Any) -> bool:
        return _is_positive(self - other)

    def __ge__(self, other: Any) -> bool:
        return _is_positive(self - other + 1)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """For np.sqrt(d), and for a NumPy number on the left of an operator."""
        if any(isinstance(each, Symbolic) for each in inputs):
            return NotImplemented
        if ufunc in SIZE_UFUNCS and all(map(_is_size, inputs)):
            return SIZE_UFUNCS[ufunc](*inputs)
        return build(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **options)


class Sizes(dict[str, int]):
    """The number behind each named size in one run. `of(shape)` is a shape in numbers."""

    are_too_large_to_run_whole = False

    def __init__(self, numbers: Mapping[str, int]) -> None:
        super().__init__(numbers)
        self.of: Callable[[tuple[Any, ...]], tuple[int, ...]] = cache(partial(evaluate_all, known=numbers))


def as_size(size: Any) -> Any:
    """A name as a NamedSize, and a whole number as an int."""
    if isinstance(size, str):
        return size if isinstance(size, NamedSize) else NamedSize(size)
    return operator.index(size)


def terms_of(size: Any) -> Polynomial:
    size = as_size(size)
    return size.terms if isinstance(size, NamedSize) else {(): size}


def names_in(size: Size) -> list[str]:
    """The plain names that a size is computed from."""
    names: list[str] = []
    for monomial in terms_of(size):
        for name in monomial:
            names += names_in(name.top) + names_in(name.bottom) if isinstance(name, Quotient) else [name]
    return list(dict.fromkeys(names))


def is_rounded(size: Size) -> bool:
    """Whether it has a division that may not be exact. Only a run can tell what such a size equals."""
    return any(isinstance(name, Quotient) for monomial in terms_of(size) for name in monomial)


def evaluate(size: Size, known: Mapping[str, Any]) -> Any:
    """The size, with the `known` value put in for each name. Raises KeyError for an unknown name."""
    if not isinstance(size, str):
        return size
    if size in known:
        return known[size]

    def value(name: str) -> Any:
        if isinstance(name, Quotient):
            return evaluate(name.top, known) // evaluate(name.bottom, known)
        return known[name]

    return sum(factor * math.prod(map(value, monomial)) for monomial, factor in terms_of(size).items())


def evaluate_all(option: Any, known: Mapping[str, Any]) -> Any:
    """An option, with every NamedSize in it evaluated, also inside tuples and slices."""
    if isinstance(option, NamedSize):
        return evaluate(option, known)
    if type(option) is tuple:
        return tuple(evaluate_all(each, known) for each in option)
    if isinstance(option, slice):
        return slice(*evaluate_all((option.start, option.stop, option.step), known))
    return option


def has_named_size(option: Any) -> bool:
    if isinstance(option, slice):
        option = (option.start, option.stop, option.step)
    return any(map(has_named_size, option)) if type(option) is tuple else isinstance(option, NamedSize)


def _is_size(value: object) -> bool:
    return isinstance(value, Integral | str)


def _arithmetic(ufunc: np.ufunc, a: Any, b: Any) -> Any:
    """A size if the result is a whole number, and otherwise a node."""
    if ufunc in SIZE_UFUNCS and _is_size(a) and _is_size(b):
        return SIZE_UFUNCS[ufunc](a, b)
    if all(isinstance(each, Real | NamedSize | np.ndarray) for each in (a, b)):
        return build(ufunc, a, b)
    return NotImplemented


def _add(a: Size, b: Size, sign: int = 1) -> Any:
    terms = dict(terms_of(a))
    for monomial, factor in terms_of(b).items():
        terms[monomial] = terms.get(monomial, 0) + sign * factor
    return _from_terms(terms)


def _multiply(a: Size, b: Size) -> Any:
    terms = Counter[Monomial]()
    for left, left_factor in terms_of(a).items():
        for right, right_factor in terms_of(b).items():
            terms[tuple(sorted(left + right))] += left_factor * right_factor
    return _from_terms(terms)


def _floor_divide(top: Size, bottom: Size) -> Any:
    """Polynomial long division. What remains becomes a Quotient."""
    rest, bottom = as_size(top), as_size(bottom)
    whole = remainder = 0
    divisor, divisor_factor = _leading_term(bottom)
    while rest != 0:
        monomial, factor = _leading_term(rest)
        if Counter(divisor) <= Counter(monomial) and factor // divisor_factor:
            names = Counter(monomial) - Counter(divisor)
            term = _from_terms({tuple(sorted(names.elements())): factor // divisor_factor})
            whole += term
            rest -= term * bottom
        else:
            term = _from_terms({monomial: factor})
            remainder += term
            rest -= term
    if remainder == 0 or (isinstance(remainder, int) and isinstance(bottom, int)):
        return whole
    quotient = Quotient(f"{_bracketed(remainder)}//{_bracketed(bottom)}")
    quotient.top, quotient.bottom = remainder, bottom
    return whole + _from_terms({(quotient,): 1})


SIZE_UFUNCS: dict[np.ufunc, Callable[[Any, Any], Any]] = {
    np.add: _add,
    np.subtract: partial(_add, sign=-1),
    np.multiply: _multiply,
    np.floor_divide: _floor_divide,
}


def _leading_term(size: Size) -> tuple[Monomial, int]:
    return max(terms_of(size).items(), key=lambda term: (len(term[0]), term[0]))


def _is_positive(size: Any) -> bool:
    """Whether it is above 0 whenever every name is at least 1."""
    if not _is_size(size):
        raise TypeError("a named size can be compared only with a whole number or another size")
    terms = terms_of(size)
    return all(factor > 0 for monomial, factor in terms.items() if monomial) and sum(terms.values()) > 0


def _from_terms(terms: Polynomial) -> Any:
    """The size with these terms. Equal polynomials get equal text."""
    order = sorted(terms, key=lambda each: (not each, terms[each] < 0, each))
    terms = {monomial: terms[monomial] for monomial in order if terms[monomial]}
    if not any(terms):
        return terms.get((), 0)
    text = ""
    for monomial, factor in terms.items():
        factors = [*monomial] if monomial and abs(factor) == 1 else [str(abs(factor)), *monomial]
        if len(factors) > 1:
            factors = [f"({each})" if isinstance(each, Quotient) else each for each in factors]
        text += (" − " if factor < 0 else " + ") + "·".join(factors)
    return NamedSize(text[3:] if text.startswith(" + ") else f"−{text[3:]}", terms)


def _bracketed(size: Size) -> str:
    return str(size) if isinstance(size, int) or names_in(size) == [size] else f"({size})"
