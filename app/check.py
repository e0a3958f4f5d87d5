"""`tinygraph check`: check_op on every op that a module or a file defines."""

import json
import runpy
import sys
import traceback
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from tinygraph import Indices, Op
from tinygraph.testing import GradientError, check_op

from .terminal import plain, print_table, progress, say


class OpResult(NamedTuple):
    """`rules` gives, for each input, the number of points that confirmed its rule, or None if it has none."""

    op: str
    passed: bool
    examples: int | None = None
    rules: dict[str, int | None] | None = None
    message: str | None = None


def check_ops(target: str, strict: bool = False, as_json: bool = False) -> bool:
    """Print the result for each op in `target`. Returns whether all passed."""
    with redirect_stdout(sys.stderr if as_json else sys.stdout):  # what the ops print must not spoil the JSON
        ops = _ops_in(_load(target))
        if not ops:
            raise ValueError(
                f"{target} defines no op: that is a subclass of tinygraph.Op with a forward method."
            )
        results = []
        with progress("Checking", len(ops)) as step:
            for op in ops:
                step(op.__name__)
                results.append(_check(op, strict))
    passed = all(each.passed for each in results)
    if as_json:
        print(json.dumps({"passed": passed, "ops": [each._asdict() for each in results]}, indent=2))
    else:
        _print_results(results)
    return passed


def _check(op: type[Op], strict: bool) -> OpResult:
    try:
        required = [name for name in op.input_names if not isinstance(op.domain.get(name), Indices)]
        report = check_op(op, require=required if strict else ())
    except GradientError as error:
        return OpResult(op.__name__, False, message=str(error))
    except (Exception, SystemExit) as error:  # one broken op mustn't hide the results of the others
        return OpResult(op.__name__, False, message=f"{op.__name__} could not be checked: {error!r}")
    return OpResult(
        op.__name__, True, report.examples, {name: report.judged.get(name) for name in op.input_names}
    )


def _print_results(results: list[OpResult]) -> None:
    """A table, and then the message of each failure."""
    print_table(["Op", "Result", "Rules"], map(_row, results), left=3)
    for message in filter(None, (each.message for each in results)):
        for line in ["", *message.splitlines()]:
            say(line)
    say()
    say(f"{sum(each.passed for each in results)} of {len(results)} passed.", style="bold")


def _row(result: OpResult) -> list[object]:
    if result.rules is None:
        return [result.op, plain("FAILED", "bold red"), str(result.message).splitlines()[0]]
    notes = (
        f"{name}: right at {count} points" if count else f"{name}: no rule"
        for name, count in result.rules.items()
    )
    return [result.op, plain("passed", "green"), "; ".join(notes)]


def _ops_in(names: dict[str, Any]) -> list[type[Op]]:
    """Those written in the module, or in a package's own modules, except for imported and _private ones."""
    classes = dict.fromkeys(each for each in names.values() if isinstance(each, type))
    own = (each for each in classes if f"{each.__module__}.".startswith(names["__name__"] + "."))
    own = (each for each in own if not each.__name__.startswith("_"))
    return [each for each in own if issubclass(each, Op) and any(map(_is_op_method, dir(each)))]


def _is_op_method(name: str) -> bool:
    return name == "forward" or name.startswith("backward")


def _load(target: str) -> dict[str, Any]:
    """The global names of a module or a file."""
    path = Path(target)
    is_file = path.suffix == ".py" or path.is_file()
    if is_file and not path.is_file():
        raise ValueError(f"There is no file {target}.")
    sys.dont_write_bytecode = True  # leave nothing in the user's folder
    try:
        if is_file:
            return _run_file(path.resolve())
        sys.path.insert(0, str(Path.cwd()))
        return vars(import_module(".".join(path.parts)))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [f" ({Path(at.filename).name}, line {at.lineno})" for at in frames if at.name == "<module>"]
        place = places[-1] if places else ""
        raise ValueError(f"{target} can't be imported: {type(error).__name__}: {error}{place}") from error


def _run_file(path: Path) -> dict[str, Any]:
    """Run the file itself, whatever else has its name. It can import its neighbours, as a script can."""
    root = next(folder for folder in path.parents if not (folder / "__init__.py").is_file())
    sys.path.insert(0, str(root))
    if root == path.parent:
        return runpy.run_path(str(path))
    name = ".".join(path.relative_to(root).with_suffix("").parts)  # in a package, for its relative imports
    return vars(import_module(name.removesuffix(".__init__")))
