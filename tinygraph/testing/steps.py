"""Runs a method on arrays that report each NumPy call, so that one call can be edited without its source."""

import ast
import inspect
import linecache
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from traceback import walk_stack
from types import CodeType
from typing import Any

import numpy as np

from ..common.arrays import FLOAT, read_only

MOST_STEPS = 2000  # an edit can keep a loop from ending
WORK = 100_000  # that one search may do, in steps on small arrays

Place = str | tuple[tuple[CodeType, int], ...]  # an argument's name, RESULT, or a stack of instructions
Edit = Callable[["Step", "Run"], Any]  # gives the step's result
RESULT = "the result"


@dataclass(frozen=True)
class Step:
    """A call of a NumPy function. Taking an argument and returning the result are steps too."""

    place: Place
    function: Callable[..., Any]
    operands: tuple[Any, ...]
    keywords: Mapping[str, Any]

    def result(self) -> Any:
        return self.function(*self.operands, **self.keywords)

    def result_with(self, at: int, operand: Any) -> Any:
        return self.function(*self.operands[:at], operand, *self.operands[at + 1 :], **self.keywords)

    def quote(self, position: int | None = None) -> str:
        """The step, or one of its operands, in the user's own words if the source can be found."""
        if isinstance(self.place, str):
            return RESULT if self.place == RESULT else f"`{self.place}`"
        code, offset = self.place[0]
        with suppress(SyntaxError, IndexError, TypeError):
            first, last, start, end = list(code.co_positions())[offset // 2]
            span: Any = {"lineno": first, "end_lineno": last, "col_offset": start, "end_col_offset": end}
            source = ast.get_source_segment("".join(linecache.getlines(code.co_filename)), ast.Pass(**span))
            call: Any = ast.parse(" ".join(str(source).split())).body[0]
            call = call.value if isinstance(call, ast.Expr) else call
            operands = [each for each in ast.iter_child_nodes(call) if isinstance(each, ast.expr)]
            if isinstance(call, ast.Call):  # x.sum(1) has the operands of np.sum(x, 1)
                operands = [getattr(call.func, "value", call.func), *call.args][-len(self.operands) :]
            whole = f"`{ast.unparse(call)}`"
            return whole if position is None else f"`{ast.unparse(operands[position])}` in {whole}"
        whole = f"a call of `{self.function.__name__}` in {code.co_name}"
        return whole if position is None else f"operand {position + 1} of {whole}"


class Run:
    """One call of a method, with `edits` at some places. Its `result` is NaN if it raises."""

    def __init__(
        self, method: Callable[..., Any], arguments: Mapping[str, Any], edits: Mapping[Place, Edit]
    ) -> None:
        self.edits, self.count, self.work = edits, 0, 1
        self.steps: dict[Place, list[Step]] = {}  # a place in a loop has several
        self.result = np.array(np.nan)
        with suppress(Exception):
            watched = [self.take(np.asarray, [read_only(each)], {}, name) for name, each in arguments.items()]
            self.result = np.array(self.take(np.asarray, [method(*watched)], {}, RESULT), FLOAT)

    def take(self, function: Any, operands: Any, keywords: Mapping[str, Any], name: str = "") -> Any:
        """Record a step, and return its result."""
        self.count += 1
        if self.count > MOST_STEPS:
            raise RuntimeError("too many steps")
        keywords = {key: _each_array(np.asarray, value) for key, value in keywords.items()}
        step = Step(name or _callers(), function, _each_array(np.asarray, tuple(operands)), keywords)
        kept = replace(step, operands=_each_array(np.copy, step.operands))
        self.steps.setdefault(step.place, []).append(kept)
        edit = self.edits.get(step.place)
        return _each_array(self._watch, edit(step, self) if edit else step.result())

    def first_steps(self) -> list[Step]:
        """One step for each place in the user's code."""
        return [visits[0] for place, visits in self.steps.items() if place]

    def repeats(self) -> int:
        """How many runs like this one a search can afford."""
        return WORK // self.work

    def held(self, position: int, step: Step, moved: "Run") -> Any:
        """The result of a step of a run at a `moved` input, with one operand held as it is in this run."""
        return step.result_with(position, self._twin(moved, step.place).operands[position])

    def skipped(self, source: Place, position: int, step: Step, moved: "Run") -> Any:
        """The result of a step whose derivative with respect to an operand at `source` is taken to be 1."""
        move = moved.steps[source][-1].operands[position] - self._twin(moved, source).operands[position]
        return self._twin(moved, step.place).result() + move

    def _twin(self, moved: "Run", place: Place) -> Step:
        """The latest step of the `moved` run at this place, as it is in this run."""
        return self.steps[place][len(moved.steps[place]) - 1]

    def _watch(self, array: Any) -> Any:
        self.work += 1 + array.size // 1000
        watched = np.asarray(array).view(_Watched)
        watched.run = self
        return watched


class _Watched(np.ndarray[Any, Any]):
    run: Run

    # Each of these methods is then one step, where NumPy's own would take several.
    sum, mean, var, std, max, min, dot = np.sum, np.mean, np.var, np.std, np.max, np.min, np.dot  # type: ignore

    def __pow__(self, exponent: Any) -> Any:  # type: ignore[override]
        return np.power(self, exponent)  # NumPy's own hides an exponent of 2 in np.square

    def __array_finalize__(self, parent: Any) -> None:
        vars(self).update(getattr(parent, "__dict__", {}))

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **keywords: Any) -> Any:
        return self.run.take(ufunc if method == "__call__" else getattr(ufunc, method), operands, keywords)

    def __array_function__(self, function: Any, types: Any, operands: Any, keywords: Any) -> Any:
        return self.run.take(function, operands, keywords)


def _each_array(function: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_each_array(function, each) for each in value)
    return function(value) if isinstance(value, np.ndarray | np.floating) else value


def _callers() -> Place:
    """The instructions of the user's code that led here, the innermost first."""
    stack = (frame for frame, _ in walk_stack(inspect.currentframe()))
    frames = takewhile(lambda frame: frame.f_code is not Run.__init__.__code__, stack)
    libraries = (str(__package__), "numpy.", "scipy.")
    own = (each for each in frames if not each.f_globals.get("__name__", "").startswith(libraries))
    return tuple((frame.f_code, frame.f_lasti) for frame in own)
