"""Copies of functions for exported source, each with everything that it refers to."""

import ast
import builtins
import inspect
import keyword
import sys
import textwrap
import unicodedata
from collections import Counter
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np


class NotCopyable(ValueError):
    """Why a function can't stand alone."""


class Module:
    """The names, imports and definitions of the exported source."""

    def __init__(self, *reserved: str) -> None:
        self._taken = {"np", *reserved, *keyword.kwlist, *dir(builtins)}
        self._tries: Counter[str] = Counter()
        self._names = {"import numpy as ": "np"}  # by the source round each name
        self._in_progress: set[object] = set()
        self._imports = ["import numpy as np"]
        self._definitions: list[str] = []  # each after those that it uses

    def source(self, main: str) -> str:
        """`main`, after the imports and the definitions."""
        return "\n\n\n".join(["\n".join(self._imports), *self._definitions, main])

    def identifier(self, wanted: str) -> str:
        """A new name as near to `wanted` as Python allows. Python reads ℓ as l, hence the normalising."""
        letters = unicodedata.normalize("NFKC", wanted)
        name = base = "".join(c if c.isalnum() and f"a{c}".isidentifier() else "_" for c in letters)
        if not base.isidentifier():
            name = base = f"_{base}"
        while name in self._taken:
            self._tries[base] += 1
            name = f"{base}_{self._tries[base] + 1}"
        self._taken.add(name)
        return name

    def refer_to(self, value: Any, wanted: str) -> str:
        """Source for `value`: a literal, or a name that this module now imports or defines."""
        if isinstance(value, ModuleType) and not _is_ours(value):
            return self._once(self._imports, f"import {value.__name__} as ", "", wanted)
        for home in ("numpy", "scipy.special", getattr(value, "__module__", None) or ""):
            name = getattr(value, "__name__", "")
            is_library = home.split(".")[0] in {"numpy", "scipy", *sys.stdlib_module_names}
            if is_library and name and getattr(sys.modules.get(home), name, None) is value:
                return self._once(self._imports, f"from {home} import {name} as ", "", wanted)
        if isinstance(value, FunctionType | MethodType):
            is_named_helper = hasattr(value, "label")
            return self._copy(inspect.unwrap(value) if is_named_helper else value, wanted)
        if isinstance(value, np.ndarray):
            return self._once(self._definitions, "", f" = {literal(value)}", wanted)
        return literal(value)

    def _once(self, lines: list[str], before: str, after: str, wanted: str) -> str:
        """The name between `before` and `after` in one of `lines`, which is added if it is new."""
        if before + after not in self._names:
            name = self._names[before + after] = self.identifier(wanted)
            lines.append(before + name + after)
        return self._names[before + after]

    def _copy(self, function: Any, wanted: str) -> str:
        if function in self._in_progress:
            raise NotCopyable(f"{function.__name__} calls itself")
        try:
            definition = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body[0]
        except (OSError, SyntaxError):
            raise NotCopyable(f"the source of {function.__name__} can't be read") from None
        if not isinstance(definition, ast.FunctionDef) or function.__name__ == "<lambda>":
            raise NotCopyable("it uses a lambda")
        self._in_progress.add(function)
        text = ast.unparse(_Detach(self, function).detached(definition))
        self._in_progress.remove(function)
        return self._once(self._definitions, "def ", text.removeprefix(f"def {definition.name}"), wanted)


class _Detach(ast.NodeTransformer):
    """Replaces whatever a function takes from `self`, its closure or its module."""

    def __init__(self, module: Module, function: Any) -> None:
        self._module, self._function = module, function
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        self._outside = function.__globals__ | {name: cell.cell_contents for name, cell in cells}

    def detached(self, definition: ast.FunctionDef) -> ast.AST:
        for part in ast.walk(definition):
            if isinstance(part, ast.arg):
                part.annotation = None
                self._outside.pop(part.arg, None)
            elif isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Load):
                self._outside.pop(part.id, None)
        if isinstance(self._function, MethodType):
            if not definition.args.args:
                raise NotCopyable("a decorator wraps it")
            self._outside[definition.args.args.pop(0).arg] = self._function.__self__
        definition.decorator_list, definition.returns, definition.args.defaults = [], None, []
        self.generic_visit(definition)
        # Defaults were worked out when the function was defined, and their names may mean something else now.
        definition.args.defaults = [self._source_of(x, "default") for x in self._function.__defaults__ or ()]
        return definition

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id == "super":
            raise NotCopyable("it uses super() for more than a call")
        return self._source_of(self._outside[node.id], node.id) if node.id in self._outside else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = self._outside.get(node.value.id) if isinstance(node.value, ast.Name) else None
        instance = getattr(self._function, "__self__", None)
        if ast.unparse(node.value) == "super()":
            owner = super(self._outside["__class__"], instance)
        elif owner is None or not (owner is instance or isinstance(owner, type) or _is_ours(owner)):
            return self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load) or not hasattr(owner, node.attr):
            raise NotCopyable(f"it keeps state in {ast.unparse(node)}")
        return self._source_of(getattr(owner, node.attr), node.attr)

    def _source_of(self, value: Any, wanted: str) -> ast.expr:
        return ast.parse(self._module.refer_to(value, wanted), mode="eval").body


def _is_ours(value: object) -> bool:
    return isinstance(value, ModuleType) and value.__name__.split(".")[0] == "tinygraph"


def literal(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        dtype = "" if value.dtype == float else f", {str(value.dtype)!r}"
        return f"np.array({literal(value.tolist())}{dtype})"
    if type(value) is float:
        return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    if value is None or value is ... or type(value) in (bool, int, str, slice):
        return repr(value)
    if type(value) is list:
        return f"[{', '.join(map(literal, value))}]"
    if type(value) is tuple:
        return f"({''.join(f'{literal(each)}, ' for each in value)})"
    raise NotCopyable(f"it uses a {type(value).__name__}, which can't be written as source")
