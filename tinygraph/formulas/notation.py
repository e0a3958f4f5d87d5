"""Formulas as text. Where the brackets go is decided here, for the typeset forms too."""

import re
import unicodedata
from collections.abc import Collection
from enum import IntEnum

from ..common.text import printable
from ..shapes import axes_of
from . import expressions as ex
from .expressions import RELATIONS, Expr, apply, as_number, as_root, size_formula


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
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_NAMES = {"absolute": "abs", "maximum": "max", "minimum": "min", "logical_not": "not", "permute": "transpose",
          "one_hot": "onehot"}  # fmt: skip
_ALONG_AXES = ("sum", "max", "min", "concat", "stack", "cumsum", "repeat")
_INFIX_LABELS = ("⋆", "∗")
_BRACKETED = ("add", "multiply", "divide", "negative", "gradient", "matmul", "outer")


class Text:
    """Writes formulas on one line. Subclasses replace the marks in the first group of methods."""

    before_axes = ""
    line_break = ""  # where a line may end

    def __init__(self, node_names: Collection[str] = ()) -> None:
        self._node_names = node_names
        self._word_starts = {name[0] for name in node_names if name[1:2].isalpha()}  # the W of a Wx

    def words(self, text: str) -> str:
        return printable(text)

    def name(self, name: str) -> str:
        return printable(name)

    def number(self, value: float) -> str:
        return f"{value:.15g}".replace("inf", "∞")

    def operator(self, mark: str) -> str:
        """A mark such as " + ", with the spaces that it has in text."""
        return mark

    def brackets(self, inside: str, pair: str = "()") -> str:
        return pair[0] + inside + pair[1]

    def raised(self, base: str, exponent: str) -> str:
        return base + exponent.translate(_SUPERSCRIPTS)

    def subscript(self, base: str, index: str) -> str:
        return base + index.translate(_SUBSCRIPTS)

    def gradient(self, output: str, name: str) -> Written:
        return f"∂{self.name(output)}/∂{self.name(name)}", Binding.FRACTION

    def fraction(self, top: Expr, bottom: Expr) -> Written:
        text, binding = self._write(top)
        # Σx/n and Xw/n mean the same however they are read, but only for a scalar n.
        if binding < Binding.PRODUCT or (bottom.shape and Binding.SIGMA <= binding < Binding.POWER):
            text = self.brackets(text)
        return text + self.operator("/") + self._operand(bottom, Binding.POWER), Binding.FRACTION

    def power(self, base: Expr, exponent: Expr) -> str:
        value, text = as_number(exponent), self._operand(base, Binding.ATOM)
        if value == 0.5:
            return f"√{text}"
        if value is not None and value.is_integer() and abs(value) < 1e6:
            return self.raised(text, self.write(exponent))
        return f"{text}^{self._operand(exponent, Binding.ATOM)}"

    def expanded(self, expr: Expr) -> Written:
        index = ", ".join("None" if axis in expr.detail else ":" for axis in range(len(expr.shape)))
        return f"{self._operand(expr.args[0], Binding.ATOM)}[{index}]", Binding.ATOM

    def with_sizes(self, name: str, expr: Expr) -> str:
        """Ones or a reshape with its sizes, or a transpose with its axes."""
        numbers = map(size_formula, expr.detail or expr.shape)
        return f"{name}({', '.join(map(self.write, [*expr.args, *numbers]))})"

    def write(self, *pieces: Expr | str) -> str:
        """Formulas, and any words between them."""
        return "".join(self.words(each) if isinstance(each, str) else self._write(each)[0] for each in pieces)

    def _operand(self, expr: Expr, at_least: Binding) -> str:
        text, binding = self._write(expr)
        return text if binding >= at_least else self.brackets(text)

    def _transposed(self, expr: Expr) -> str:
        return self.raised(self._operand(expr, Binding.ATOM), self.operator("ᵀ"))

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
                return self.fraction(ex.ONE, args[0])
            case "power":
                return self.power(*args), Binding.POWER
            case "identity" if "I" not in self._node_names:
                return self.name("I"), Binding.ATOM
            case "identity":
                return self._write(ex.build("eye", [size_formula(expr.shape[0])], expr.shape))
            case "inv":
                return self.power(args[0], ex.number(-1)), Binding.POWER
            case "transpose" if args[0].kind == "inv":
                exponent = self.operator("−") + self.operator("ᵀ")
                return self.raised(self._operand(args[0].args[0], Binding.ATOM), exponent), Binding.POWER
            case "transpose":
                return self._transposed(args[0]), Binding.POWER
            case "matmul" | "outer":
                return self._matrix_product(expr), Binding.MATRIX_PRODUCT
            case "sum" if not expr.shape:
                summand = self._operand(args[0], Binding.POWER)
                is_word = _first_part(args[0]).kind not in ("name", "slot", "add") and summand[0].isalpha()
                gap = self.operator(" ") if is_word else ""
                return self.operator("Σ") + gap + summand, Binding.SIGMA
            case "expand_dims":
                return self.expanded(expr)
            case "index" | "item":
                return self._operand(args[0], Binding.ATOM) + self.words(detail), Binding.ATOM
            case "take":
                ids = self.brackets(self.write(args[1]), "[]")
                return self._operand(args[0], Binding.ATOM) + ids, Binding.ATOM
            case "call" if detail.label in _INFIX_LABELS:
                least = [Binding.FRACTION if x.kind == "gradient" else Binding.POWER for x in args]
                operands = map(self._operand, args, least)
                return self.operator(f" {detail.label} ").join(operands), Binding.NEGATIVE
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
            is_last, among_arrays = at == len(factors) - 1, has_array[at] and sum(has_array) > 1
            if binding == Binding.SIGMA:
                is_clear = is_last
            elif binding == Binding.MATRIX_PRODUCT:
                is_plain = is_last and sum(has_array) == 3 and ex.is_matrix_times_vector(factor)
                is_clear = not among_arrays or (is_plain and self._is_juxtaposed(*factors[at - 2 : at]))
            else:
                is_clear = binding >= Binding.PRODUCT or (factor.kind == "gradient" and among_arrays)
            if at and not self._is_juxtaposed(factors[at - 1], factor):
                pieces.append(self.operator(" ⊙ " if has_array[at] and any(has_array[:at]) else "·"))
            pieces.append(text if is_clear else self.brackets(text))
        return "".join(pieces), Binding.PRODUCT

    def _is_juxtaposed(self, left: Expr, right: Expr) -> bool:
        if left.kind == "number":
            start = _first_part(right)
            is_whole = left.detail.is_integer() and 1 < left.detail < 1e6
            return is_whole and (self._is_symbol(start) or start.kind in ("add", "identity"))
        # Between matrices, P(1 − P) would read as a matrix product.
        is_complement = right.kind == "add" and right.args[0].kind == "number" and len(right.args) == 2
        return is_complement and right.args[1].args == (left,) and left.kind == "name" and len(left.shape) < 2

    def _matrix_product(self, expr: Expr) -> str:
        """Xw, aᵀb for two vectors and abᵀ for an outer product. An @ keeps longer names apart."""
        a, b = expr.args
        if not expr.shape and a.kind == "matmul":  # (Aᵀx)ᵀy is xᵀAy
            matrix, vector = a.args
            return self._transposed(vector) + self.write(apply("matmul", ex.transposed(matrix), b))
        if not expr.shape:
            return self._transposed(a) + self._operand(b, Binding.POWER)
        left = self._operand(a, Binding.POWER)
        if mark := self._between(a, b):
            left += self.operator(" " if expr.kind == "outer" else mark)
        return left + (self._transposed(b) if expr.kind == "outer" else self._operand(b, Binding.POWER))

    def _between(self, left: Expr, right: Expr) -> str:
        """Nothing, if it is plain where one factor ends and the next starts. A function follows a space."""
        while right.kind in ("transpose", "inv"):
            right = right.args[0]
        is_closed = left.kind not in ("name", "slot", "power", "identity")  # by a bracket or a ᵀ
        if not (is_closed or self._is_symbol(left)):
            return " @ "
        if right.kind not in ("name", "slot"):
            return "" if right.kind in _BRACKETED else " "
        if is_closed:  # W2 and W_Q may follow at once, but not a word
            return "" if re.fullmatch(r".\u0302?\d*(_\w+)?", right.detail) else " @ "
        return "" if self._is_symbol(right) and left.detail not in self._word_starts else " @ "

    def _is_symbol(self, expr: Expr) -> bool:
        """Whether it is a name that reads as one sign."""
        is_name = expr.kind in ("name", "slot", "size")
        return is_name and expr.detail[0].isalpha() and width(expr.detail) == 1

    def _condition(self, expr: Expr) -> str:
        if expr.kind not in RELATIONS:
            return self.write(expr)
        return self.operator(f" {RELATIONS[expr.kind]} ").join(map(self.write, expr.args))

    def _application(self, expr: Expr) -> str:
        kind, detail = expr.kind, expr.detail
        label = detail.label if kind == "call" else _NAMES.get(kind, kind)
        name = self.operator("Σ") if kind == "sum" else self.name(label)
        if kind in ("ones", "reshape", "permute"):
            return self.with_sizes(name, expr)
        args, options = [self.write(each) for each in expr.args], ""
        axes = detail if kind in _ALONG_AXES and expr.shape else ()
        if kind == "call":
            axis, options = dict(detail.keywords).get("axis"), detail.options
            axes = () if axis is None else axes_of(expr.args[0].shape, axis)
        elif kind == "place":
            args.append(self.words("at ") + self.words(detail))
        elif kind == "where":
            args[0] = self._condition(expr.args[0])
        if axes:
            name = self.subscript(name, self.before_axes + ",".join(map(str, axes)))
        return name + self.line_break + self.brackets(self.operator(", ").join(args) + self.words(options))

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


def _first_part(expr: Expr) -> Expr:
    """The part that a formula starts with."""
    starts_inside = expr.kind in ("power", "transpose", "inv", "matmul", "outer")
    return _first_part(expr.args[0]) if starts_inside else expr


def width(text: str) -> int:
    """How many columns it takes: the hat of X̂ and a control character take none, and 重 takes two."""
    if text.isascii() and text.isprintable():
        return len(text)
    spacing = (letter for letter in text if unicodedata.category(letter) not in ("Mn", "Cc"))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in spacing)
