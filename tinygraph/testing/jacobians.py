"""Causes that show when the Jacobian that a rule implies is laid beside the true one."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from ..arrays import Array
from .samples import Sample, close, holds


def structural_cause(samples: list[Sample]) -> str:
    """The first pattern that every sample shows, if any."""
    patterns = {
        "only the Jacobian's diagonal is used, but each output depends on other inputs too": _is_diagonal,
        "repeated indices aren't summed: use np.add.at, since `d[ids] += g` counts each once": _drops_repeats,
        "overlapping windows aren't summed: each overwrites the last, so use += for =": _drops_overlaps,
        "an element is used several times, but only one use counts: sum over them": _keeps_one_use,
        "the rule applies the forward map again, but needs its transpose or inverse": _is_untransposed,
        "statistics such as a mean, a variance or a norm are treated as constants": _has_constant_statistics,
        "the mean is treated as a constant: its term is missing": lambda s: _lacks_term(s, 0),
        "the variance is treated as a constant: its term is missing": lambda s: _lacks_term(s, 1),
        "the mask is reversed: the gradient passes only where it should be 0": _has_reversed_mask,
        "a mask is missing: the gradient must be 0 where the input doesn't affect the output": _lacks_mask,
    }
    return _first_that_holds(patterns, samples)


def rough_cause(samples: list[Sample]) -> str:
    """Patterns that say where to look, though several mistakes can make them."""
    patterns = {
        "the rule is wrong only at each row's label: look at its one-hot term": _is_wrong_at_labels,
        "the wrong slice: these are the right numbers, from or at shifted positions": _is_shifted,
        "the right numbers in the wrong places: a wrong index, axis or order": _is_rearranged,
        "the term that a row's elements share, through a sum or a mean, is wrong": _has_wrong_shared_term,
        "the norm's term is missing or wrong: is it treated as a constant?": _has_wrong_norm_term,
    }
    return _first_that_holds(patterns, samples)


def _first_that_holds(patterns: Mapping[str, Callable[[Sample], bool]], samples: list[Sample]) -> str:
    return next((cause for cause, pattern in patterns.items() if holds(pattern, samples)), "")


def _is_diagonal(s: Sample) -> bool:
    return close(s.rule_jacobian, np.diag(np.diag(s.jacobian)))


def _drops_entries(s: Sample) -> bool:
    """Each entry is right or 0."""
    return bool(s.rule_jacobian.any()) and close(s.rule_jacobian, s.jacobian * (s.rule_jacobian != 0))


def _drops_repeats(s: Sample) -> bool:
    """Each element keeps one of its uses, or one of several equal shares."""
    indices = [each for each in s.case.inputs.values() if each.dtype.kind == "i"]
    is_kept = s.rule_jacobian != 0
    shares = s.jacobian[is_kept] / s.rule_jacobian[is_kept]
    return (
        any(np.unique(each).size < each.size for each in indices)
        and np.array_equal(is_kept.any(axis=0), s.jacobian.any(axis=0))
        and close(shares, np.maximum(shares.round(), 1))
    )


def _drops_overlaps(s: Sample) -> bool:
    """The last window is whole, and some before it have lost only what a later one may have covered."""
    used, kept = s.jacobian != 0, s.rule_jacobian != 0
    if not (_drops_entries(s) and np.array_equal(used[-1], kept[-1])):
        return False
    uses = used.sum(axis=0)
    if np.array_equal(kept.any(axis=0), uses > 0):
        return bool(uses.min() < uses.max() or uses.max() < len(used))  # not a weight that every row uses
    is_selection = (used.sum(axis=1) == 1).all() and s.case.out.size < s.x.size  # as in max pooling
    return bool(is_selection and s.case.out.size > 1 and s.case.op and hasattr(s.case.op, "stride"))


def _keeps_one_use(s: Sample) -> bool:
    kept = np.count_nonzero(s.rule_jacobian, axis=0)
    return _drops_entries(s) and np.array_equal(kept, s.jacobian.any(axis=0))


def _is_untransposed(s: Sample) -> bool:
    if s.actual.shape == s.x.shape and close(s.rule_jacobian, s.jacobian.T):
        return True
    return close(s.actual, s.case.forward(*{**s.case.inputs, s.name: s.case.upstream}.values()))


def _groups(s: Sample) -> Iterator[tuple[Array, Array, Array]]:
    """For each set of elements that are normalised together: the two Jacobians, and x."""
    if s.x.shape != s.case.upstream.shape:
        raise ValueError("it doesn't keep the shape")
    for members in np.unique(s.jacobian != 0, axis=0):
        block = np.ix_(members, members)
        yield s.jacobian[block], s.rule_jacobian[block], s.x.ravel()[members]


def _has_wrong_shared_term(s: Sample) -> bool:
    """Each statistic adds a matrix of rank 1 to the Jacobian."""
    groups = list(_groups(s))
    if sum(len(x) for *_, x in groups) != s.x.size or min(len(x) for *_, x in groups) < 2:
        return False
    tolerance = 1e-6 * abs(s.rule_jacobian).max()
    return all(np.linalg.matrix_rank(true - rule, tolerance) <= 2 for true, rule, _ in groups)


def _has_constant_statistics(s: Sample) -> bool:
    return close(s.rule_jacobian, np.diag(np.diag(s.rule_jacobian))) and _has_wrong_shared_term(s)


def _lacks_term(s: Sample, term: int) -> bool:
    """Off the diagonal, a normalisation's row is a + b·(x − mean): a from the mean, b from the variance."""
    for true, rule, x in _groups(s):
        if len(x) > 2:
            basis = np.stack([np.ones(len(x)), x - x.mean()], axis=1)[1:]
            coefficients = np.linalg.lstsq(basis, true[0, 1:])[0]
            coefficients[term] = 0
            if not close(rule[0, 1:], basis @ coefficients):
                return False
    return _has_wrong_shared_term(s)


def _has_reversed_mask(s: Sample) -> bool:
    return (
        s.x.shape == s.case.upstream.shape
        and np.array_equal(np.diag(s.jacobian) == 0, np.diag(s.rule_jacobian) != 0)
        and not _is_rearranged(s)
        and _is_elementwise(s)
    )


def _is_elementwise(s: Sample) -> bool:
    both = abs(s.jacobian) + abs(s.rule_jacobian)
    return np.array_equal(both, np.diag(np.diag(both)))


def _lacks_mask(s: Sample) -> bool:
    is_extra = (s.jacobian == 0) & (s.rule_jacobian != 0)
    is_unused = ~s.jacobian.any(axis=0) | ~s.jacobian.any(axis=1, keepdims=True)
    return close(s.rule_jacobian * ~is_extra, s.jacobian) and bool(np.all(is_unused | ~is_extra))


def _is_wrong_at_labels(s: Sample) -> bool:
    (labels,) = (each for each in s.case.inputs.values() if each.dtype.kind == "i")
    is_label = labels[..., None] == np.arange(s.x.shape[-1])
    if is_label.shape != s.x.shape:
        return False
    return s.is_right(np.where(is_label, s.expected.reshape(s.x.shape), s.actual))


def _has_wrong_norm_term(s: Sample) -> bool:
    """Dividing by the norm takes away the part of the gradient that lies along x."""
    unit = s.x.ravel() / np.linalg.norm(s.x)
    return close(s.rule_jacobian - np.outer(s.rule_jacobian @ unit, unit), s.jacobian)


def _is_shifted(s: Sample) -> bool:
    for ndim, shifted in ((s.case.upstream.ndim, _from_shifted_grad), (s.x.ndim, _to_shifted_places)):
        choices: list[int | tuple[int, int]] = list(range(ndim))
        if ndim > 1:
            choices.append((-2, -1))
        for axes in choices:
            if any(shifted(s, shift, axes) for shift in range(-12, 13) if shift):
                return True
    return False


def _from_shifted_grad(s: Sample, shift: int, axes: int | tuple[int, int]) -> bool:
    return s.x.size < s.case.out.size and s.is_right(s.run(grad=np.roll(s.case.upstream, shift, axes)))


def _to_shifted_places(s: Sample, shift: int, axes: int | tuple[int, int]) -> bool:
    """Numbers that were shifted off the edge are lost, so only the others are compared."""
    positions = np.arange(s.x.size).reshape(s.x.shape)
    stays = np.ones(s.x.shape, bool)
    for axis in np.atleast_1d(axes):
        stays &= np.sign(positions - np.roll(positions, shift, axis)) == np.sign(shift)
    expected = s.expected.reshape(s.x.shape)[stays]
    is_evidence = 3 * stays.sum() >= stays.size and expected.any() and not close(s.actual[stays], expected)
    return bool(is_evidence) and close(np.roll(s.actual, shift, axes)[stays], expected)


def _is_rearranged(s: Sample) -> bool:
    return close(np.sort(s.rule_jacobian, None), np.sort(s.jacobian, None))
