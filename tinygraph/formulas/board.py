"""Notation as on the board, for diagrams and typeset formulas: subscripts, and no NumPy."""

import re
import unicodedata

from .expressions import Expr, ones
from .notation import Binding, Text, Written
from .paper import size_formula
from .spacing import first_part

GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_SYMBOL = re.compile(f"([A-Za-z{GREEK}])(\u0302?)([0-9]*)((?:_[A-Za-z0-9]+)*)")


class Board(Text):
    """On one line, as Text is. Subclasses replace the marks in the first group of methods."""

    def letter(self, letter: str, has_hat: bool = False) -> str:
        return letter + "\u0302" if has_hat else letter

    def subscript(self, base: str, index: str) -> str:
        return super().subscript(base, index) if index.isdigit() else f"{base}_{{{index}}}"

    def name(self, name: str) -> str:
        """x, ŷ, W1 and W_Q are symbols, and any other name is a word."""
        if not (found := self._as_symbol(name)):
            return self.words(name)
        symbol = self.letter(found[1], bool(found[2]))
        index = (found[3] + found[4]).strip("_").replace("_", ",")
        return self.subscript(symbol, index) if index else symbol

    def _as_symbol(self, name: str) -> re.Match[str] | None:
        """W_1 is no symbol if there is a W1."""
        if name[1:2] == "_" and name[2:3].isdigit() and name.replace("_", "", 1) in self._node_names:
            return None
        return _SYMBOL.fullmatch(unicodedata.normalize("NFD", name))

    def expanded(self, expr: Expr) -> Written:
        """x𝟙ᵀ has x in every column, and 𝟙xᵀ has it in every row."""
        (x,), form = expr.args, repetition(expr)
        if form == "other":
            return self._write(expr._replace(kind="repeat"))
        length = expr.shape[expr.detail[0]]
        one = self.operator("𝟙") if length == 1 else self.write(ones((length,)))
        if form == "rows":
            return one + self._transposed(x), Binding.MATRIX_PRODUCT
        return self._operand(x, Binding.POWER) + self.raised(one, self.operator("ᵀ")), Binding.MATRIX_PRODUCT

    def with_sizes(self, name: str, expr: Expr) -> str:
        write = Text(self._node_names)._operand
        numbers = [write(size_formula(each), Binding.PRODUCT) for each in expr.detail or expr.shape]
        index = ("," if expr.kind == "permute" else "×").join(numbers) or "()"
        if expr.kind == "ones":
            return self.subscript(self.operator("𝟙"), index)
        return self.subscript(name, index) + self.line_break + self.brackets(self.write(expr.args[0]))

    def _product(self, factors: list[Expr]) -> Written:
        """(x𝟙ᵀ) ⊙ 𝟙 is x𝟙ᵀ, with the length of its 𝟙 given."""
        *others, last = factors
        for at, factor in enumerate(others if last.kind == "ones" else ()):
            if factor.kind == "expand_dims" and repetition(factor) != "other":
                (axis,) = factor.detail
                if last.shape[:axis] + last.shape[axis + 1 :] == factor.args[0].shape:
                    others[at] = factor._replace(shape=last.shape)
                    return super()._product(others)
        return super()._product(factors)

    def _between(self, left: Expr, right: Expr) -> str:
        """Only a word needs an @ beside it."""
        mark = super()._between(left, right)
        names = [each.detail for each in (left, first_part(right)) if each.kind in ("name", "slot")]
        if not mark or not all(map(self._as_symbol, names)) or self._starts_a_word(left):
            return mark
        return "" if len(names) == 2 else " "


def repetition(expr: Expr) -> str:
    """Which form of "expand_dims" it is."""
    if expr.args[0].shape and expr.detail == (len(expr.shape) - 1,):
        return "columns"
    return "rows" if len(expr.shape) == 2 and expr.detail == (0,) else "other"
