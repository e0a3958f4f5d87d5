"""NumPy's basic indexing (numbers, slices, None and ...) on shapes with named sizes."""

from numbers import Integral
from typing import Any

from .fitting import Shape, ShapeError
from .sizes import NamedSize, as_size

BasicIndex = tuple[Any, ...]
ALL = slice(None)


def basic_index(index: Any, ndim: int) -> BasicIndex:
    """`index` as a tuple without the `...`, with one number or slice for each of `ndim` axes."""
    given = index if isinstance(index, tuple) else (index,)
    entries = [_checked(each) for each in given]
    used = sum(each is not None and each is not ... for each in entries)
    if used > ndim or entries.count(...) > 1:
        raise ShapeError(f"the index [{format_index(tuple(entries))}] has too many entries")
    at = entries.index(...) if ... in entries else len(entries)
    entries[at : at + 1] = [ALL] * (ndim - used)
    return tuple(entries)


def _checked(entry: Any) -> Any:
    if isinstance(entry, slice) and not isinstance(entry.step, str):
        return slice(_position(entry.start), _position(entry.stop), _position(entry.step))
    return entry if entry is ... else _position(entry)


def _position(entry: Any) -> Any:
    if isinstance(entry, bool) or not isinstance(entry, Integral | NamedSize | None):
        raise TypeError(
            f"an index is made of whole numbers, slices, None and ..., got {entry!r}. "
            "An array of indices must stand alone, as in E[ids]; for a mask, use tg.Where"
        )
    return None if entry is None else as_size(entry)


def indexed_shape(shape: Shape, index: Any) -> Shape:
    """The shape of x[index]. Bounds on a named size are taken to be in range; a run checks them."""
    sizes, result = iter(shape), []
    for entry in basic_index(index, len(shape)):
        if entry is None:
            result.append(1)
        elif isinstance(entry, slice):
            result.append(_slice_length(entry, next(sizes)))
        elif entry >= (size := next(sizes)) or entry < -size:
            raise ShapeError(f"the index {entry} is out of range for an axis of size {size}")
    return tuple(result)


def _slice_length(entry: slice, size: Any) -> Any:
    if entry.step == 0:
        raise ShapeError("a slice's step must not be 0")
    if not any(isinstance(each, str) for each in (entry.start, entry.stop, size)):
        return len(range(size)[entry])
    step = entry.step or 1
    start, stop = (0, size) if step > 0 else (size - 1, -1)
    if entry.start is not None:
        start = entry.start + size if entry.start < 0 else entry.start
    if entry.stop is not None:
        stop = entry.stop + size if entry.stop < 0 else entry.stop
    distance = stop - start if step > 0 else start - stop
    return (distance + abs(step) - 1) // abs(step)


def format_index(index: BasicIndex, write: Any = str) -> str:
    """The text between the brackets. `write` gives the text of a number or a named size."""

    def entry_text(entry: Any) -> str:
        if entry is None:
            return "None"
        if entry is ...:
            return "..."
        if not isinstance(entry, slice):
            return str(write(entry))
        bounds = [entry.start, entry.stop] if entry.step is None else [entry.start, entry.stop, entry.step]
        return ":".join("" if each is None else write(each) for each in bounds)

    return ", ".join(map(entry_text, index))
