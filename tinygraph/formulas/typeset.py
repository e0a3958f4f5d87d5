"""Formulas as on the board, with subscripts and no NumPy: on one line, as LaTeX and as MathML.

Names stay text, whatever is in them. Neither LaTeX nor MathML breaks a long formula by itself, so those are
written in pieces, between which a line may end.
"""

import html
import re
import textwrap
import unicodedata
from collections.abc import Callable

from ..common.text import printable
from .expressions import Expr, as_number, ones, size_formula
from .notation import Binding, Text, Written, width

_GREEK_LETTERS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_SYMBOL = re.compile(f"([A-Za-z{_GREEK_LETTERS}])(\u0302?)([0-9]*)((?:_[A-Za-z0-9]+)*)")
_BREAK = "\0"  # no name has it, since `printable` writes it as its code
_TIGHT = '<mo lspace="0" rspace="0" largeop="false">%s</mo>'
_BIG = '<mo minsize="1.9em" maxsize="1.9em">%s</mo>'
_MARKUP = {  # in LaTeX, and in MathML
    "number": ("%s", "<mn>%s</mn>"),
    "letter": ("%s", "<mi>%s</mi>"),
    "words": (r"\text{%s}", '<mtext style="white-space:pre">%s</mtext>'),
    "infix": (" %s ", '<mo form="infix">%s</mo>'),  # even at the start of a piece
    "power": ("%s^{%s}", "<msup><mrow>%s</mrow><mrow>%s</mrow></msup>"),
    "subscript": ("%s_{%s}", "<msub>%s%s</msub>"),
    "partial": (r"\partial %s", '<mi mathvariant="normal">∂</mi>%s'),
    "fraction": (r"\frac{%s}{%s}", "<mfrac><mrow>%s</mrow><mrow>%s</mrow></mfrac>"),
    "root": (r"\sqrt{%s}", "<msqrt>%s</msqrt>"),
    "hat": (r"\hat{%s}", '<mover accent="true">%s<mo stretchy="false">ˆ</mo></mover>'),
    "brackets": ("%s%s%s", "<mrow><mo>%s</mo>%s<mo>%s</mo></mrow>"),
    "opening": (r"\Bigl%s", _BIG),
    "closing": (r"\Bigr%s", _BIG),
    "𝟙": (r"\mathbf{1}", "<mn>𝟏</mn>"),
    "∞": (r"\infty ", "<mn>∞</mn>"),
    "ᵀ": (r"\top", '<mi mathvariant="normal">T</mi>'),
    " ": (r" \, ", '<mspace width="0.17em"></mspace>'),
    "−": (" - ", _TIGHT % "−"),
    "/": (" / ", _TIGHT % "/"),
    "Σ": (r" \sum\nolimits ", _TIGHT % "∑"),  # in a display, a plain \sum would put its axis underneath
}
_GREEK = {
    letter: "\\" + (name.title() if letter.isupper() else name.lower())
    for letter in _GREEK_LETTERS
    for name in [unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")]
}
_COMMANDS = {"−": "-", "·": r"\cdot", "⊙": r"\odot", "≥": r"\ge", "≤": r"\le", "≠": r"\ne", "∧": r"\land",
             "∨": r"\lor", "@": r"\mathbin{@}", "∂": r"\partial", "×": r"\times", "⋆": r"\star", "∗": r"\ast",
             "√": r"\surd", "…": r"\dots", "ℓ": r"\ell"}  # fmt: skip
_IN_TEXT = str.maketrans(
    {mark: f"${command}$" for mark, command in (_COMMANDS | _GREEK).items() if not mark.isascii()}
    | {mark: "\\" + mark for mark in "#$%&_{}"}
    | {mark: f"${mark}$" for mark in "<>|"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
)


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

    def _is_symbol(self, expr: Expr) -> bool:
        return super()._is_symbol(expr) or (expr.kind == "name" and bool(self._as_symbol(expr.detail)))


def repetition(expr: Expr) -> str:
    """Which form of "expand_dims" it is."""
    if expr.args[0].shape and expr.detail == (len(expr.shape) - 1,):
        return "columns"
    return "rows" if len(expr.shape) == 2 and expr.detail == (0,) else "other"


class _Typeset(Board):
    """What LaTeX and MathML share: real fractions, exponents and subscripts, from a column of _MARKUP."""

    before_axes, line_break = "axis ", _BREAK
    column: int
    longest_piece: int
    symbols: dict[str, str]  # for the letters and operators that don't stand for themselves
    visible: Callable[[str], str]  # from markup to one character for each that it shows
    escaped: Callable[[str], str]

    def pieces(self, *pieces: Expr | str) -> list[str]:
        return list(filter(None, self.write(*pieces).split(_BREAK)))

    def length(self, markup: str) -> float:
        """Roughly how many letters wide it is."""
        text = self.visible(markup.replace(_BREAK, ""))
        return width(text) + sum(map(text.count, "+−-=⊙@∑")) * 1.2 + sum(map(str.isupper, text)) * 0.5

    def _is_short(self, *markups: str) -> bool:
        return all(self.length(each) <= self.longest_piece for each in markups)

    def _write(self, expr: Expr) -> Written:
        text, binding = super()._write(expr)
        return text.replace(_BREAK, "") if _BREAK in text and self._is_short(text) else text, binding

    def _fill(self, form: str, *pieces: str) -> str:
        return (_MARKUP[form][self.column] % pieces).replace(_BREAK, "")

    def markup(self, mark: str) -> str:
        if mark in _MARKUP:
            return self._fill(mark)
        return self._fill("infix", self.symbols.get(mark.strip(), mark.strip()))

    def operator(self, mark: str) -> str:
        """A line may end after a comma, and before any other mark that stands between two things."""
        if mark == ", ":
            return self.markup(mark) + _BREAK
        return self.markup(mark) if mark in ("Σ", "−", "𝟙", "ᵀ") else _BREAK + self.markup(mark)

    def words(self, text: str) -> str:
        lines = textwrap.wrap(printable(text), self.longest_piece, drop_whitespace=False)
        return _BREAK.join(self._fill("words", self.escaped(line)) for line in lines)

    def brackets(self, inside: str, pair: str = "()") -> str:
        """Brackets that grow with what is inside can't be on two lines."""
        if self._is_short(inside):
            return self._fill("brackets", pair[0], inside, pair[1])
        return self._fill("opening", pair[0]) + inside + self._fill("closing", pair[1])

    def letter(self, letter: str, has_hat: bool = False) -> str:
        symbol = self._fill("letter", self.symbols.get(letter, letter))
        return self._fill("hat", symbol) if has_hat else symbol

    def subscript(self, base: str, index: str) -> str:
        below = self._fill("number", index) if index.isdigit() else self.words(index)
        return self._fill("subscript", base, below)

    def raised(self, base: str, exponent: str) -> str:
        before, mark, last = base.rpartition(_BREAK)
        return before + mark + self._fill("power", last, exponent)

    def number(self, value: float) -> str:
        digits, _, exponent = super().number(value).partition("e")
        if not digits[0].isdigit():
            return self._fill("∞") if digits == "∞" else self.words("NaN")
        if not exponent:
            return self._fill("number", digits)
        power = self._fill("power", self._fill("number", "10"), self._fill("number", str(int(exponent))))
        return power if digits == "1" else self._fill("number", digits) + self.markup("·") + power

    def gradient(self, output: str, name: str) -> Written:
        top, bottom = (self._fill("partial", self.name(each)) for each in (output, name))
        return self._fill("fraction", top, bottom), Binding.POWER

    def fraction(self, top: Expr, bottom: Expr) -> Written:
        above, below = self.write(top), self.write(bottom)
        if not self._is_short(above, below):
            return super().fraction(top, bottom)
        return self._fill("fraction", above, below), Binding.PRODUCT

    def power(self, base: Expr, exponent: Expr) -> str:
        if as_number(exponent) != 0.5:
            return self.raised(self._operand(base, Binding.ATOM), self.write(exponent))
        if self._is_short(inside := self.write(base)):
            return self._fill("root", inside)
        return self.raised(self.brackets(inside), self._fill("number", "1/2"))


class Latex(_Typeset):
    column, longest_piece = 0, 36
    symbols = _COMMANDS | {letter: f"{command} " for letter, command in _GREEK.items()}

    def visible(self, markup: str) -> str:
        markup = re.sub(r"\\[oc]dot", "⊙", markup).replace(r"\sum", "∑∑")
        markup = re.sub(r"\\(text|left|right|frac|hat|math\w+|Big[lr])\b|[{}^_$]| (?![^{]*})", "", markup)
        return re.sub(r"\\([a-zA-Z]+|.)", "x", markup)

    def escaped(self, text: str) -> str:
        text = re.sub("([A-Za-z])\u0302", r"$\\hat{\1}$", text.translate(_IN_TEXT))
        return text.replace("$$", "${}$")

    def brackets(self, inside: str, pair: str = "()") -> str:
        if ("\\frac" in inside or "\\sum" in inside) and self._is_short(inside):
            return self._fill("brackets", rf"\left{pair[0]}", inside, rf"\right{pair[1]}")
        return super().brackets(inside, pair)


class MathML(_Typeset):
    column, longest_piece = 1, 24  # which fits a phone
    symbols = {"<": "&lt;", ">": "&gt;"}
    escaped = staticmethod(html.escape)

    def visible(self, markup: str) -> str:
        return html.unescape(re.sub("<[^>]*>", "", markup))
