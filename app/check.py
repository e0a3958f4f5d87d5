"""`tinygraph check`: check_op on every op that some modules or files define, alone or against a solution."""

import json
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any

from .check_worker import Job, OpResult, work
from .terminal import plain, print_heading, print_table, progress, say

VERDICTS = {True: plain("passed", "green"), False: plain("FAILED", "bold red")}


def check_ops(
    *files: str,
    reference: str | None = None,
    strict: bool = False,
    as_json: bool = False,
    timeout: float = 30,
) -> bool:
    """Print the result for each op in the `files`, and return whether all passed.

    An import, or one call of a method, that takes `timeout` seconds is taken never to return.
    """
    is_alone = len(files) == 1 and not reference
    names = _solution_names(reference, timeout) if reference else [None]
    results: list[OpResult] = []
    with progress("Checking", len(files)) as step:
        for file in dict.fromkeys(files):
            step(file)
            try:
                results += _results(Job(file, reference, strict), timeout)
            except ValueError as error:
                if is_alone:
                    raise
                results += [OpResult(file, name, False, message=str(error)) for name in names]
    passed = all(each.passed for each in results)
    if as_json:
        print(json.dumps({"passed": passed, "ops": [each._asdict() for each in results]}, indent=2))
    else:
        _print_results(results, is_alone)
    return passed


def _solution_names(reference: str, timeout: float) -> list[str | None]:
    """A solution that fails would cost every student the mark, so it is checked first."""
    results = _results(Job(reference, None, False), timeout)
    for failed in (each for each in results if not each.passed):
        heading = str(failed.message).splitlines()[0]
        raise ValueError(f"The reference fails its own check: {heading}. See `tinygraph check {reference}`.")
    return [each.op for each in results]


def _results(job: Job, timeout: float, start: int = 0) -> list[OpResult]:
    """Raises ValueError if the file can't be loaded. If an op stops the process, another takes the rest."""
    context = get_context("spawn")
    pipe, other_end = context.Pipe(duplex=False)
    process = context.Process(target=work, args=(other_end, job, start))
    process.start()
    other_end.close()
    pipe.poll(None)  # the time to start Python is not the file's
    names, results = [], []
    try:
        names = _receive(pipe, timeout)[start:]
        for _ in names:
            results.append(_receive(pipe, timeout))
        return results
    except TimeoutError:
        reason = f"it did not return in {timeout:g} seconds; see --timeout"
    except EOFError:
        process.join(timeout)
        reason = f"it crashed Python, with exit code {process.exitcode}"
    finally:
        process.kill()
        process.join()
        pipe.close()
    if not names:
        raise ValueError(f"{job.file} can't be imported: {reason}")
    name, *rest = names[len(results) :]
    results.append(OpResult(job.file, name, False, message=f"{name} could not be checked: {reason}"))
    return results + _results(job, timeout, start + len(results)) if rest else results


def _receive(pipe: Connection, timeout: float) -> Any:
    """The worker's next message, other than a sign of progress."""
    while pipe.poll(timeout):
        message = pipe.recv()
        if isinstance(message, ValueError):
            raise message
        if message is not None:
            return message
    raise TimeoutError


def _print_results(results: list[OpResult], is_alone: bool) -> None:
    """A table, and then the message of each failure."""
    if is_alone:
        print_table(["Op", "Result", "Rules"], map(_row, results), left=3)
    else:
        _print_files_by_ops(results)
    for file, message in dict.fromkeys((each.file, each.message) for each in results if each.message):
        say()
        if not is_alone:
            say(file, style="bold")
        for line in message.splitlines():
            say(line)
    print_heading(f"{sum(each.passed for each in results)} of {len(results)} passed.")


def _print_files_by_ops(results: list[OpResult]) -> None:
    ops = dict.fromkeys(each.op for each in results if each.op)
    rows = []
    for file in dict.fromkeys(each.file for each in results):
        own = [each for each in results if each.file == file]
        cells = {each.op: VERDICTS[each.passed] for each in own}
        score = f"{sum(each.passed for each in own)} of {len(own)}"
        rows.append([file, *(cells.get(op, cells.get(None, "")) for op in ops), score])
    print_table(["File", *ops, "Passed"], rows, left=len(ops) + 1)


def _row(result: OpResult) -> list[object]:
    if result.rules is None:
        return [result.op, VERDICTS[False], str(result.message).splitlines()[0]]
    notes = (
        f"{name}: right at {count} points" if count else f"{name}: no rule"
        for name, count in result.rules.items()
    )
    return [result.op, VERDICTS[True], "; ".join(notes)]
