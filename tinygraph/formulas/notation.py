"""Formulas as text. Where the brackets go is decided here, for the typeset forms too."""

import re
import unicodedata
from collections.abc import Collection
from enum import IntEnum

from ..common.text import printable
from ..shapes import Shape, axes_of
from ..shapes.indexing import format_index
from .expressions import ONE, Expr, apply, as_index, as_number, build, transposed
from .paper import as_root, is_matrix_times_vector, size_formula
from .vocabulary import NAMES, REDUCTIONS, RELATIONS


class Binding(IntEnum):
    """How tightly a written formula holds together. One that is too loose for its place gets brackets."""

    SUM = 0
    NEGATIVE = 1
    FRACTION = 2
    PRODUCT = 3
    SIGMA = 4
    MATRIX_PRODUCT = 5
    POWER = 6
    ATOM = 7


Written = tuple[str, Binding]
_SUPERSCRIPTS = str.maketrans("0123456789−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_INFIX_LABELS = ("⋆", "∗")


class Text:
    """Writes formulas on one line. Subclasses replace the marks in the first group of methods."""

    def __init__(self, node_names: Collection[str] = ()) -> None:
        self._node_names = node_names
        self._word_starts = {name[0] for name in node_names if name[1:2].isalpha()}

    def words(self, text: str) -> str:
        return printable(text)

    def name(self, name: str) -> str:
        return printable(name)

    def function(self, name: str) -> str:
        return printable(name)

    def number(self, value: float) -> str:
        return f"{value:.15g}".replace("inf", "∞")

    def operator(self, mark: str) -> str:
        """A mark such as " + ", with the spaces that it has in text."""
        return mark

    def brackets(self, inside: str, pair: str = "()") -> str:
        return pair[0] + inside + pair[1]

    def applied(self, function: str, inside: str) -> str:
        return function + self.brackets(inside)

    def transposed(self, base: str) -> str:
        return base + "ᵀ"

    def inverse(self, base: str, is_transposed: bool) -> str:
        return base + ("⁻ᵀ" if is_transposed else "⁻¹")

    def along(self, base: str, axes: str) -> str:
        return base + axes.translate(SUBSCRIPTS)

    def gradient(self, output: str, name: str) -> Written:
        return f"∂{self.name(output)}/∂{self.name(name)}", Binding.FRACTION

    def fraction(self, top: Expr, bottom: Expr) -> Written:
        text, binding = self._write(top)
        # Σx/n and Xw/n mean the same however they are read, but only for a scalar n.
        if binding < Binding.PRODUCT or (bottom.shape and Binding.SIGMA <= binding < Binding.POWER):
            text = self.brackets(text)
        return text + self.operator("/") + self._operand(bottom, Binding.POWER), Binding.FRACTION

    def root(self, base: Expr) -> str:
        return f"√{self._operand(base, Binding.ATOM)}"

    def power(self, base: Expr, exponent: Expr) -> str:
        value, text = as_number(exponent), self._operand(base, Binding.ATOM)
        if value is not None and value.is_integer() and abs(value) < 1e6:
            return text + self.write(exponent).translate(_SUPERSCRIPTS)
        return f"{text}^{self._operand(exponent, Binding.ATOM)}"

    def ones(self, shape: Shape) -> str:
        return f"ones({', '.join(self.write(size_formula(size)) for size in shape)})"

    def expanded(self, expr: Expr) -> Written:
        index = ", ".join("None" if axis in expr.detail else ":" for axis in range(len(expr.shape)))
        return f"{self._operand(expr.args[0], Binding.ATOM)}[{index}]", Binding.ATOM

    def rearranged(self, name: str, expr: Expr) -> str:
        """A reshape with its sizes, or a transpose with its axes."""
        return f"{name}({', '.join(map(self.write, [expr.args[0], *map(size_formula, expr.detail)]))})"

    def write(self, *pieces: Expr | str) -> str:
        """Formulas, and any words between them."""
        return "".join(self.words(each) if isinstance(each, str) else self._write(each)[0] for each in pieces)

    def _operand(self, expr: Expr, at_least: Binding) -> str:
        text, binding = self._write(expr)
        return text if binding >= at_least else self.brackets(text)

    def _write(self, expr: Expr) -> Written:
        kind, args, detail = expr.kind, expr.args, expr.detail
        match kind:
            case "number" if root := as_root(detail):
                return self._write(root)
            case "number":
                return self.number(detail), Binding.PRODUCT if "e" in f"{detail:.15g}" else Binding.ATOM
            case "name" | "slot" | "size":
                name = f"#{detail}" if kind == "size" and detail in self._node_names else detail
                return self.name(name), _binding_of(name)
            case "gradient":
                return self.gradient(*detail)
            case "add":
                return "".join(self.terms(args)), Binding.SUM
            case "negative":
                return self.operator("−") + self._operand(args[0], Binding.FRACTION), Binding.NEGATIVE
            case "multiply":
                return self._product(_factors(expr))
            case "divide" if args[0].kind == "negative":
                return self._write(apply("negative", apply("divide", args[0].args[0], args[1])))
            case "divide":
                return self.fraction(*args)
            case "power" if as_number(args[1]) == -1 and len(expr.shape) > 1:  # A⁻¹ is the inverse
                return self.fraction(ONE, args[0])
            case "power":
                return self.root(args[0]) if as_number(args[1]) == 0.5 else self.power(*args), Binding.POWER
            case "identity":
                if "I" in self._node_names:
                    return self._write(build("eye", [size_formula(expr.shape[0])], expr.shape))
                return self.name("I"), Binding.ATOM
            case "inv":
                return self.inverse(self._operand(args[0], Binding.ATOM), False), Binding.POWER
            case "transpose" if args[0].kind == "inv":
                return self.inverse(self._operand(args[0].args[0], Binding.ATOM), True), Binding.POWER
            case "transpose":
                return self.transposed(self._operand(args[0], Binding.ATOM)), Binding.POWER
            case "matmul" | "outer":
                return self._matrix_product(expr), Binding.MATRIX_PRODUCT
            case "sum" if not expr.shape:
                summand = self._operand(args[0], Binding.POWER)
                is_word = first_part(args[0]).kind not in ("name", "slot", "add") and summand[0].isalpha()
                gap = self.operator(" ") if is_word else ""
                return self.operator("Σ") + gap + summand, Binding.SIGMA
            case "expand_dims":
                return self.expanded(expr)
            case "ones":
                return self.ones(detail), Binding.ATOM
            case "index" | "item":
                return self._operand(args[0], Binding.ATOM) + self._index(detail), Binding.ATOM
            case "take":
                ids = self.brackets(self.write(args[1]), "[]")
                return self._operand(args[0], Binding.ATOM) + ids, Binding.ATOM
            case "call" if detail.label in _INFIX_LABELS:
                left, right = (
                    self._operand(x, Binding.FRACTION if x.kind == "gradient" else Binding.POWER)
                    for x in args
                )
                return left + self.operator(f" {detail.label} ") + right, Binding.NEGATIVE
            case "call" if detail.label == "standardize" and (hatted := self._with_hat(args[0])):
                return self.name(hatted), Binding.ATOM
            case _ if kind in RELATIONS:
                return self.brackets(self._condition(expr), "[]"), Binding.ATOM
        return self._application(expr), Binding.ATOM

    def terms(self, terms: tuple[Expr, ...]) -> list[str]:
        """The terms of a sum, each but the first after its sign."""
        pieces = [self._operand(terms[0], Binding.SUM if terms[0].kind == "add" else Binding.NEGATIVE)]
        for term in terms[1:]:
            mark, term = (" − ", term.args[0]) if term.kind == "negative" else (" + ", term)
            pieces.append(self.operator(mark) + self._operand(term, Binding.FRACTION))
        return pieces

    def _product(self, factors: list[Expr]) -> Written:
        """⊙ stands between arrays and · beside a scalar. Only 2x, 2(a + b) and p(1 − p) go without.

        A matrix product among arrays has brackets, except in p(1 − p) ⊙ Xv.
        """
        if factors[0].kind == "negative":
            rest, _ = self._product([*_factors(factors[0].args[0]), *factors[1:]])
            is_double = factors[0].args[0].kind == "negative"
            return self.operator("−") + (self.brackets(rest) if is_double else rest), Binding.NEGATIVE
        has_array = [bool(each.shape) for each in factors]
        pieces = []
        for at, factor in enumerate(factors):
            text, binding = self._write(factor)
            among_arrays = has_array[at] and sum(has_array) > 1
            if binding == Binding.SIGMA:
                is_clear = at == len(factors) - 1
            elif binding == Binding.MATRIX_PRODUCT:
                is_plain = at == len(factors) - 1 and sum(has_array) == 3 and is_matrix_times_vector(factor)
                is_clear = not among_arrays or (is_plain and _is_juxtaposed(*factors[at - 2 : at]))
            else:
                is_clear = binding >= Binding.PRODUCT or (factor.kind == "gradient" and among_arrays)
            if at and not _is_juxtaposed(factors[at - 1], factor):
                pieces.append(self.operator(" ⊙ " if has_array[at] and any(has_array[:at]) else "·"))
            pieces.append(text if is_clear else self.brackets(text))
        return "".join(pieces), Binding.PRODUCT

    def _matrix_product(self, expr: Expr) -> str:
        """Xw, aᵀb for two vectors and abᵀ for an outer product. An @ keeps longer names apart."""
        a, b = expr.args
        is_dot = expr.kind == "matmul" and not expr.shape
        if is_dot and a.kind == "matmul":  # (Aᵀx)ᵀy is xᵀAy
            matrix, vector = a.args
            rest = self._matrix_product(build("matmul", (transposed(matrix), b), vector.shape))
            return self.transposed(self._operand(vector, Binding.ATOM)) + rest
        left = self._operand(a, Binding.ATOM if is_dot else Binding.POWER)
        right = self._operand(b, Binding.ATOM if expr.kind == "outer" else Binding.POWER)
        if is_dot:
            return self.transposed(left) + right
        if mark := self._between(a, b):
            left += self.operator(" " if expr.kind == "outer" else mark)
        return left + (self.transposed(right) if expr.kind == "outer" else right)

    def _between(self, left: Expr, right: Expr) -> str:
        is_like_a_name = self._starts_a_word(left) and is_letter(first_part(right))
        return "" if _is_plain_pair(left, right) and not is_like_a_name else " @ "

    def _starts_a_word(self, expr: Expr) -> bool:
        """Whether it is W, in a graph with a node such as Wx."""
        return expr.kind == "name" and expr.detail in self._word_starts

    def _condition(self, expr: Expr) -> str:
        if expr.kind not in RELATIONS:
            return self.write(expr)
        return self.operator(f" {RELATIONS[expr.kind]} ").join(map(self.write, expr.args))

    def _application(self, expr: Expr) -> str:
        kind, detail = expr.kind, expr.detail
        name = self.function(detail.label if kind == "call" else NAMES.get(kind, kind))
        if kind in ("reshape", "permute"):
            return self.rearranged(name, expr)
        args, options = [self.write(each) for each in expr.args], ""
        axes: tuple[int, ...] = ()
        if kind == "call":
            axis = dict(detail.keywords).get("axis")
            options = detail.options
            axes = () if axis is None else axes_of(expr.args[0].shape, axis)
        elif kind in REDUCTIONS:
            name = self.operator("Σ") if kind == "sum" else name
            axes = detail if expr.shape else ()
        elif kind in ("concatenate", "stack", "cumsum"):
            axes = detail
        elif kind == "place":
            args.append(self.words("at ") + self._index(detail[1]))
        elif kind == "where":
            args[0] = self._condition(expr.args[0])
        if axes:
            name = self.along(name, ",".join(map(str, axes)))
        return self.applied(name, self.operator(", ").join(args) + self.words(options))

    def _index(self, entries: tuple[object, ...]) -> str:
        return self.words(f"[{format_index(as_index(entries))}]")

    def _with_hat(self, expr: Expr) -> str | None:
        """x̂ for x and Ẑ1 for Z1, unless a node has that name."""
        if expr.kind not in ("name", "slot") or not re.fullmatch(r"[A-Za-z][0-9]*", expr.detail):
            return None
        hatted = f"{expr.detail[0]}\u0302{expr.detail[1:]}"
        is_taken = hatted in self._node_names or unicodedata.normalize("NFC", hatted) in self._node_names
        return None if is_taken else hatted


def _binding_of(name: str) -> Binding:
    """A name such as "a + b" or "σ²" needs brackets where that formula would."""
    if re.search(r"[-+−*/·⊙@^=]", name):
        return Binding.SUM
    return Binding.POWER if name.endswith(tuple("⁰¹²³⁴⁵⁶⁷⁸⁹ᵀ")) else Binding.ATOM


def _factors(expr: Expr) -> list[Expr]:
    return [each for side in expr.args for each in _factors(side)] if expr.kind == "multiply" else [expr]


def first_part(expr: Expr) -> Expr:
    """The part that a formula starts with."""
    starts_inside = expr.kind in ("power", "transpose", "inv", "matmul", "outer")
    return first_part(expr.args[0]) if starts_inside else expr


def is_letter(expr: Expr) -> bool:
    return expr.kind in ("name", "slot", "size") and expr.detail[0].isalpha() and width(expr.detail) == 1


def width(text: str) -> int:
    """How many columns it takes: the hat of X̂ takes none, and 重 takes two."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def _is_juxtaposed(left: Expr, right: Expr) -> bool:
    if left.kind == "number":
        start = first_part(right)
        is_whole = left.detail.is_integer() and 1 < left.detail < 1e6
        return is_whole and (is_letter(start) or start.kind in ("add", "identity"))
    # Between matrices, P(1 − P) would read as a matrix product.
    is_complement = right.kind == "add" and right.args[0].kind == "number" and len(right.args) == 2
    return is_complement and right.args[1].args == (left,) and left.kind == "name" and len(left.shape) < 2


def _is_plain_pair(left: Expr, right: Expr) -> bool:
    """Whether it is plain where one factor ends and the next starts, with nothing between them."""
    bracketed = ("add", "multiply", "divide", "negative", "gradient", "matmul", "outer")
    start = right
    while start.kind in ("transpose", "inv"):
        start = start.args[0]
    if left.kind in (*bracketed, "transpose", "inv"):
        if start.kind in ("name", "slot"):  # W2 and W_Q may follow at once, but not a word
            return bool(re.fullmatch(r".\u0302?\d*(_\w+)?", start.detail))
        return start.kind in bracketed
    return is_letter(left) and (is_letter(start) or start.kind in bracketed)
