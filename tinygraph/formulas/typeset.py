"""Formulas as LaTeX and as MathML. Names stay text in both, whatever is in them.

Neither breaks a long formula by itself, so each is written in pieces, between which a line may end.
"""

import html
import re
import textwrap
import unicodedata

from ..common.text import printable
from .board import GREEK, Board
from .expressions import Expr, as_number
from .notation import Binding, Written
from .spacing import width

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
    for letter in GREEK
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


class _Typeset(Board):
    """What the two have in common: real fractions, exponents and subscripts, from a column of _MARKUP."""

    before_axes, line_break = "axis ", _BREAK
    column: int
    longest_piece: int
    symbols: dict[str, str]  # for the letters and operators that don't stand for themselves

    def visible(self, markup: str) -> str:
        """One character for each that it shows."""
        raise NotImplementedError

    def escaped(self, text: str) -> str:
        raise NotImplementedError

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

    def function(self, name: str) -> str:
        return self.letter(name) if name in _GREEK else self.words(name)


class MathML(_Typeset):
    column, longest_piece = 1, 24  # which fits a phone
    symbols = {"<": "&lt;", ">": "&gt;"}

    def visible(self, markup: str) -> str:
        return html.unescape(re.sub("<[^>]*>", "", markup))

    def escaped(self, text: str) -> str:
        return html.escape(text)

    def raised(self, base: str, exponent: str) -> str:
        if base.startswith("<msub>") and base.endswith("</msub>") and base.count("<msub>") == 1:
            inside = base.removeprefix("<msub>").removesuffix("</msub>")
            return f"<msubsup>{inside}<mrow>{exponent}</mrow></msubsup>".replace(_BREAK, "")
        return super().raised(base, exponent)

    def function(self, name: str) -> str:
        return self._fill("letter", html.escape(printable(name)))
