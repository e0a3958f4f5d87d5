"""Formulas as LaTeX and as MathML. Names stay text in both, whatever is in them.

Neither breaks a long formula by itself, so each is written in pieces, between which a line may end.
"""

import html
import re
import textwrap
import unicodedata

from ..common.text import printable
from .board import GREEK, Board
from .expressions import Expr
from .notation import Binding, Text, Written, width

_BREAK = "\0"  # no name has it, since `printable` writes it as its code
_GREEK = {
    letter: "\\" + (name.title() if letter.isupper() else name.lower())
    for letter in GREEK
    for name in [unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")]
}
_MARKS = {"−": "-", "·": r"\cdot", "⊙": r"\odot", "Σ": r"\sum", "≥": r"\ge", "≤": r"\le", "≠": r"\ne",
          "∧": r"\land", "∨": r"\lor", "@": r"\mathbin{@}", "": r"\,", "∂": r"\partial", "×": r"\times",
          "⋆": r"\star", "∗": r"\ast", "√": r"\surd", "…": r"\dots", "ℓ": r"\ell"}  # fmt: skip
_IN_TEXT = str.maketrans(
    {mark: f"${command}$" for mark, command in (_MARKS | _GREEK).items() if not mark.isascii()}
    | {mark: "\\" + mark for mark in "#$%&_{}"}
    | {mark: f"${mark}$" for mark in "<>|"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
)


class _Typeset(Board):
    """What the two have in common: real fractions, exponents and subscripts, from a table of templates."""

    templates: dict[str, str]
    longest_piece: int

    def pieces(self, *pieces: Expr | str) -> list[str]:
        return list(filter(None, self.write(*pieces).split(_BREAK)))

    def visible(self, markup: str) -> str:
        """One character for each that it shows."""
        raise NotImplementedError

    def length(self, markup: str) -> float:
        """Roughly how many letters wide it is."""
        text = self.visible(markup.replace(_BREAK, ""))
        return width(text) + sum(map(text.count, "+−-=⊙@∑")) * 1.2 + sum(map(str.isupper, text)) * 0.5

    def _is_short(self, *markups: str) -> bool:
        return all(self.length(each) <= self.longest_piece for each in markups)

    def _write(self, expr: Expr) -> Written:
        text, binding = super()._write(expr)
        return text.replace(_BREAK, "") if _BREAK in text and self._is_short(text) else text, binding

    def _fill(self, template: str, *pieces: str) -> str:
        return (self.templates[template] % pieces).replace(_BREAK, "")

    def _raised(self, base: str, exponent: str) -> str:
        before, mark, last = base.rpartition(_BREAK)
        return before + mark + self._fill("power", last, exponent)

    def escaped(self, text: str) -> str:
        raise NotImplementedError

    def mark(self, mark: str) -> str:
        raise NotImplementedError

    def words(self, text: str) -> str:
        lines = textwrap.wrap(printable(text), self.longest_piece, drop_whitespace=False)
        return _BREAK.join(self._fill("words", self.escaped(line)) for line in lines)

    def operator(self, mark: str) -> str:
        if mark == ", ":
            return self.mark(mark) + _BREAK
        if mark in ("Σ", "−"):  # no line ends before a prefix
            return self.mark(mark)
        return _BREAK + self.mark(mark)

    def brackets(self, inside: str, pair: str = "()") -> str:
        """Brackets that grow with what is inside can't be on two lines."""
        if self._is_short(inside):
            return self.enclosed(inside.replace(_BREAK, ""), pair)
        return self._fill("opening", pair[0]) + inside + self._fill("closing", pair[1])

    def applied(self, function: str, inside: str) -> str:
        return function + _BREAK + self.brackets(inside)

    def enclosed(self, inside: str, pair: str) -> str:
        raise NotImplementedError

    def letter(self, letter: str, has_hat: bool = False) -> str:
        symbol = self._fill("letter", letter)
        return self._fill("hat", symbol) if has_hat else symbol

    def subscript(self, base: str, index: str) -> str:
        below = self._fill("number", index) if index.isdigit() else self.words(index)
        return self._fill("subscript", base, below)

    def one(self) -> str:
        return self._fill("one")

    def number(self, value: float) -> str:
        digits, _, exponent = super().number(value).partition("e")
        if not digits[0].isdigit():
            return self._fill("infinity") if digits == "∞" else self.words("NaN")
        if not exponent:
            return self._fill("number", digits)
        power = self._fill("power", self._fill("number", "10"), self._fill("number", str(int(exponent))))
        return power if digits == "1" else self._fill("number", digits) + self.mark("·") + power

    def transposed(self, base: str) -> str:
        return self._raised(base, self._fill("transpose"))

    def inverse(self, base: str, is_transposed: bool) -> str:
        exponent = self._fill("transpose") if is_transposed else self._fill("number", "1")
        return self._raised(base, self.mark("−") + exponent)

    def along(self, base: str, axes: str) -> str:
        return self.subscript(base, f"axis {axes}")

    def gradient(self, output: str, name: str) -> Written:
        top, bottom = (self._fill("partial", self.name(each)) for each in (output, name))
        return self._fill("fraction", top, bottom), Binding.POWER

    def fraction(self, top: Expr, bottom: Expr) -> Written:
        above, below = self.write(top), self.write(bottom)
        if not self._is_short(above, below):
            return Text.fraction(self, top, bottom)
        return self._fill("fraction", above, below), Binding.PRODUCT

    def root(self, base: Expr) -> str:
        if self._is_short(inside := self.write(base)):
            return self._fill("root", inside)
        return self._raised(self.brackets(inside), self._fill("number", "1/2"))

    def power(self, base: Expr, exponent: Expr) -> str:
        return self._raised(self._operand(base, Binding.ATOM), self.write(exponent))


class Latex(_Typeset):
    longest_piece = 36
    templates = {
        "number": "%s",
        "letter": "%s",
        "words": r"\text{%s}",
        "one": r"\mathbf{1}",
        "infinity": r"\infty ",
        "power": "%s^{%s}",
        "subscript": "%s_{%s}",
        "transpose": r"\top",
        "partial": r"\partial %s",
        "fraction": r"\frac{%s}{%s}",
        "root": r"\sqrt{%s}",
        "hat": r"\hat{%s}",
        "opening": r"\Bigl%s",
        "closing": r"\Bigr%s",
    }

    def visible(self, markup: str) -> str:
        markup = re.sub(r"\\[oc]dot", "⊙", markup).replace(r"\sum", "∑∑")
        markup = re.sub(r"\\(text|left|right|frac|hat|math\w+|Big[lr])\b|[{}^_$]| (?![^{]*})", "", markup)
        return re.sub(r"\\([a-zA-Z]+|.)", "x", markup)

    def escaped(self, text: str) -> str:
        text = re.sub("([A-Za-z])\u0302", r"$\\hat{\1}$", text.translate(_IN_TEXT))
        return text.replace("$$", "${}$")

    def enclosed(self, inside: str, pair: str) -> str:
        is_tall = "\\frac" in inside or "\\sum" in inside
        return rf"\left{pair[0]}{inside}\right{pair[1]}" if is_tall else pair[0] + inside + pair[1]

    def letter(self, letter: str, has_hat: bool = False) -> str:
        return super().letter(_GREEK[letter] + " " if letter in _GREEK else letter, has_hat)

    def function(self, name: str) -> str:
        return self.letter(name) if name in _GREEK else self.words(name)

    def mark(self, mark: str) -> str:
        if mark == "Σ":  # in a display, a plain \sum would put its axis underneath
            return r" \sum\nolimits "
        return f" {_MARKS.get(mark.strip(), mark.strip())} "


class MathML(_Typeset):
    longest_piece = 24  # which fits a phone
    templates = {
        "number": "<mn>%s</mn>",
        "letter": "<mi>%s</mi>",
        "words": '<mtext style="white-space:pre">%s</mtext>',
        "one": "<mn>𝟏</mn>",
        "infinity": "<mn>∞</mn>",
        "power": "<msup><mrow>%s</mrow><mrow>%s</mrow></msup>",
        "subscript": "<msub>%s%s</msub>",
        "transpose": '<mi mathvariant="normal">T</mi>',
        "partial": '<mi mathvariant="normal">∂</mi>%s',
        "fraction": "<mfrac><mrow>%s</mrow><mrow>%s</mrow></mfrac>",
        "root": "<msqrt>%s</msqrt>",
        "hat": '<mover accent="true">%s<mo stretchy="false">ˆ</mo></mover>',
        "opening": '<mo minsize="1.9em" maxsize="1.9em">%s</mo>',
        "closing": '<mo minsize="1.9em" maxsize="1.9em">%s</mo>',
    }

    def _raised(self, base: str, exponent: str) -> str:
        if base.startswith("<msub>") and base.endswith("</msub>") and base.count("<msub>") == 1:
            inside = base.removeprefix("<msub>").removesuffix("</msub>")
            return f"<msubsup>{inside}<mrow>{exponent}</mrow></msubsup>".replace(_BREAK, "")
        return super()._raised(base, exponent)

    def visible(self, markup: str) -> str:
        return html.unescape(re.sub("<[^>]*>", "", markup))

    def escaped(self, text: str) -> str:
        return html.escape(text)

    def enclosed(self, inside: str, pair: str) -> str:
        return f"<mrow><mo>{pair[0]}</mo>{inside}<mo>{pair[1]}</mo></mrow>"

    def function(self, name: str) -> str:
        return f"<mi>{html.escape(printable(name))}</mi>"

    def mark(self, mark: str) -> str:
        if mark == " ":
            return '<mspace width="0.17em"></mspace>'
        if mark in ("Σ", "−", "/"):
            return f'<mo lspace="0" rspace="0" largeop="false">{mark.replace("Σ", "∑")}</mo>'
        return f'<mo form="infix">{html.escape(mark.strip())}</mo>'  # even at the start of a piece
