"""Wide data as a small problem. With a penalty, the best weights are a combination of the rows.

If XXᵀ = LLᵀ, then X = LQᵀ for a Q with orthonormal columns. The weights w = Qv have the scores Lv and the
norm of v, so fitting L, which has no more columns than rows, is the same problem.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from ..inputs import Array
from ..rows import Block
from .objective import Objective


def row_space(objective: Objective) -> tuple[Objective, Callable[[Array], Array]] | None:
    """The problem of v, and the function from its θ to that of the wide problem. None on overflow.

    XXᵀ squares the condition number, so the small problem's optimum is only a start.
    """
    blocks: list[Block] = objective.total(lambda batch: [batch.block], list.__add__)
    X = blocks[0].X if len(blocks) == 1 else np.vstack([block.X for block in blocks])
    gram = X @ X.T
    if not 0 < gram.trace() < np.inf:
        return None
    factor, pivots, rank, _ = lapack.dpstrf(gram, lower=True)  # Cholesky's method, for any rank
    order, factor = pivots - 1, np.tril(factor[:, :rank])
    L = factor[np.argsort(order)]
    y = np.concatenate([block.y for block in blocks])
    weights = [block.weights for block in blocks if block.weights is not None]
    small = Block(L, y, np.concatenate(weights) if weights else None, 0)

    def expand(theta: Array) -> Array:
        v, intercept = np.split(theta, [rank])
        amounts = np.zeros((len(X), theta.shape[1]))  # of each independent row in the weights
        amounts[order[:rank]] = linalg.solve_triangular(factor[:rank], v, "T", lower=True, check_finite=False)
        return np.vstack([(amounts.T @ X).T, intercept])

    return objective.on([small]), expand
