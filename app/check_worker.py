"""The process in which `tinygraph check` runs one file, so that a crash or an endless loop stops no other."""

import os
import runpy
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from importlib import import_module
from multiprocessing import parent_process
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Lock, Thread
from typing import Any, NamedTuple

from tinygraph import Indices, Op
from tinygraph.testing import GradientError, check_op


class Job(NamedTuple):
    file: str
    reference: str | None
    strict: bool


class OpResult(NamedTuple):
    """`rules` gives, for each input, the number of points that confirmed its rule, or None if it has none."""

    file: str
    op: str | None
    passed: bool
    examples: int | None = None
    rules: dict[str, int | None] | None = None
    message: str | None = None


def work(pipe: Connection, job: Job, start: int) -> None:
    """Send the ops' names, or a ValueError, and then their results from `start` on. None means progress."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    os.dup2(os.open(os.devnull, os.O_WRONLY) if job.reference else 2, 1)  # a print must not spoil the JSON
    os.environ["MPLBACKEND"] = "Agg"  # nor a plot wait for its window to be closed
    sys.dont_write_bytecode = True  # leave nothing in the user's folder
    lock = Lock()

    def send(message: object) -> None:
        with lock:
            pipe.send(message)

    Thread(target=_report_progress, args=[send], daemon=True).start()
    try:
        for message in _messages(job, start):
            send(message)
    except ValueError as error:
        send(ValueError(str(error)))


def _report_progress(send: Callable[[None], None]) -> None:
    """Send None whenever the checker has made another call. So one call is timed, never the search."""
    parent, last = parent_process(), object()
    while parent and parent.is_alive():
        frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
        caller = next((f for f in frames if f.f_globals.get("__package__") == "tinygraph.testing"), None)
        if caller is not last:
            send(None)
        last = caller
        parent.join(0.1)
    os._exit(1)


def _messages(job: Job, start: int) -> Iterator[list[str] | OpResult]:
    solutions = _solutions_in(job.reference) if job.reference else []
    ops = _ops_in(job.file)
    yield [op.__name__ for op in solutions or ops]
    by_name = {op.__name__: op for op in ops}
    for op in (solutions or ops)[start:]:
        name = op.__name__
        try:
            if solutions and name not in by_name:
                raise GradientError(f"{name} is missing: the file's own ops are {', '.join(by_name)}")
            yield _check(job, by_name[name], op) if solutions else _check(job, op)
        except (Exception, SystemExit) as error:  # one broken op mustn't hide the results of the others
            is_verdict = isinstance(error, GradientError)
            message = str(error) if is_verdict else f"{name} could not be checked: {error!r}"
            yield OpResult(job.file, name, False, message=message)


def _check(job: Job, op: type[Op], solution: type[Op] | None = None) -> OpResult:
    model = solution or op
    required = [  # by position, since homework may name its inputs otherwise
        own
        for own, name in zip(op.input_names, model.input_names, strict=False)
        if job.strict or (solution and hasattr(solution, f"backward_{name}"))
        if not isinstance(model.domain.get(name), Indices)
    ]
    report = check_op(op, reference=solution, require=required)
    rules = {name: report.judged.get(name) for name in op.input_names}
    return OpResult(job.file, op.__name__, True, report.examples, rules)


def _solutions_in(reference: str) -> list[type[Op]]:
    """Its neighbours are then forgotten, since the homework may have its own of the same names."""
    known, path = set(sys.modules), list(sys.path)
    solutions = _ops_in(reference)
    folder, sys.path[:] = Path(sys.path[0]), path
    for name in set(sys.modules) - known:
        top = name.partition(".")[0]
        if top not in known and ((folder / f"{top}.py").is_file() or (folder / top).is_dir()):
            del sys.modules[name]
    return solutions


def _ops_in(target: str) -> list[type[Op]]:
    """Those written in the module, or in a package's own modules, except for imported and _private ones."""
    names = _load(target)
    classes = dict.fromkeys(each for each in names.values() if isinstance(each, type))
    own = (each for each in classes if f"{each.__module__}.".startswith(names["__name__"] + "."))
    public = (each for each in own if issubclass(each, Op) and not each.__name__.startswith("_"))
    ops = [op for op in public if hasattr(op, "forward") or any("backward" in x for x in op.method_codes)]
    if not ops:
        raise ValueError(f"{target} defines no op: that is a subclass of tinygraph.Op with a forward method.")
    return ops


def _load(target: str) -> dict[str, Any]:
    """The global names of a module or a file."""
    path = Path(target)
    is_file = path.suffix == ".py" or path.is_file()
    if is_file and not path.is_file():
        raise ValueError(f"There is no file {target}.")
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
