"""Runs fused kernels on tiles of rows, which go forward and backward while they are in cache.

Runs of tiles are the blocks that threads share. They depend on the data's sizes alone, and add up in order.
"""

import math
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from ..feeds import Sizes
from ..passes import Values
from ..plan import Plan
from ..sizes import evaluate_all
from .fused import Fused
from .kernels.products import THREADED_CYCLES
from .parallel import BLOCK_CELLS, map_blocks
from .row_blocks import Split, find_split
from .threads import single_threaded_blas

_TILED_CYCLES = 400_000  # below this, the data is in cache anyway
_BLOCK_CYCLES, _MAX_BLOCKS = 4_000_000, 64
_CACHED_CELLS = 64_000  # half a megabyte
_MAX_ROWS = 512  # in a tile
_VECTOR = 8  # floats in the widest registers


class TileRun(NamedTuple):
    start: int
    tile: int  # rows in each tile
    tiles: int


def tiling_for(plan: Plan, sizes: Sizes) -> "Tiling | None":
    whole = plan.kept(Fused, False)
    if not whole.is_supported or whole.machine(sizes).cycles < _TILED_CYCLES:
        return None
    split = plan.kept(find_split)
    tiling = split and Tiling(split, sizes)
    return tiling if tiling and tiling.tile < sizes[tiling.split.rows] else None


class Tiling:
    def __init__(self, split: Split, sizes: Sizes) -> None:
        self.split, self._fused = split, split.inner.kept(Fused, False)
        self._rows = rows = sizes[split.rows]
        self._is_cut = [split.rows in leaf.shape for leaf in self._fused.leaves]
        fed = (leaf for leaf in self._fused.leaves if split.rows in leaf.shape)
        self._fed_cells = sum(math.prod(evaluate_all(leaf.shape[1:], sizes)) for leaf in fed)  # in a row

        trial_rows = min(rows, 64)
        trial = self._fused.machine(sizes | {split.rows: trial_rows}, tiles=True)
        self._cycles = trial.cycles * rows / trial_rows
        self._multiple = multiple = 1 if trial.innermost is None else _VECTOR
        tile = _CACHED_CELLS / (self._fed_cells + trial.scratch_cells / trial_rows)
        if split.outer:  # each tile reads every weight and adds to every gradient, so it can't be small
            tile = max(tile, 20 * trial.cells * rows / self._cycles)
        tile = min(max(tile, 4 * multiple), _MAX_ROWS)
        count = 2 * max(1, round(rows / tile / 2))
        vectors = math.ceil(rows / count / multiple)
        self.tile = vectors if multiple == 1 else multiple * max(vectors, 2)
        self._blocks = {converts: self._cut(converts) for converts in (False, True)}

    def _cut(self, converts: bool) -> list[TileRun]:
        """Blocks of whole tiles, and then the rest as one tile. Data to be converted gets small blocks."""
        tiles, rest = divmod(self._rows, self.tile)
        if 0 < rest < self._multiple and tiles:
            tiles, rest = tiles - 1, rest + self.tile
        count = 2 * math.ceil(min(self._cycles / _BLOCK_CYCLES, _MAX_BLOCKS) / 2)
        if converts:
            count = max(count, self._rows * self._fed_cells // BLOCK_CELLS)
        count = min(count, tiles) if self._cycles > THREADED_CYCLES else min(1, tiles)
        ends = [tiles * at // max(count, 1) for at in range(count + 1)]
        blocks = [TileRun(ends[at] * self.tile, self.tile, ends[at + 1] - ends[at]) for at in range(count)]
        return [*blocks, TileRun(tiles * self.tile, rest, 1)] if rest else blocks

    def run(self, leaves: Values, sizes: Sizes) -> list[Any] | None:
        """The total and its gradients over all rows, or else the output. None is as for `Fused.run`."""
        fused, (rows, inner, outer) = self._fused, self.split
        arrays = [leaves[leaf] for leaf in fused.leaves]
        if any(type(array) is not np.ndarray for array in arrays):
            return None
        converts = any(array.dtype != dtype for array, dtype in zip(arrays, fused.dtypes, strict=True))
        is_mean = outer and getattr(inner.values[0], "merge_rows", None) == "mean"

        def run_block(block: TileRun) -> Any:
            part = slice(block.start, block.start + block.tile * block.tiles)
            pieces = [x[part] if is_cut else x for x, is_cut in zip(arrays, self._is_cut, strict=True)]
            machine = fused.prepare(pieces, sizes | {rows: block.tile}, tiles=True)
            if machine is None:
                return None, None
            steps = [
                block.tile * x.strides[0] if is_cut else 0
                for x, is_cut in zip(pieces, self._is_cut, strict=True)
            ]
            results = machine.run(pieces, block.tiles, steps, stacks=not outer)
            if is_mean:
                results *= block.tile / self._rows
            return machine, results

        blocks, total, outputs = self._blocks[converts], None, []
        if self._cycles > THREADED_CYCLES:
            each_block = map_blocks(run_block, blocks)
        else:
            each_block = (run_block(block) for block in blocks)
        with single_threaded_blas(), closing(each_block), np.errstate(all="ignore"):
            for machine, results in each_block:
                if machine is None or results[..., 0].any():
                    return None
                if outer:
                    total = results if total is None else np.add(total, results, out=total)
                else:
                    place, shape = machine.layout[0]
                    outputs.append(results[:, place].reshape(-1, *shape[1:]))
        return machine.unpack(total) if outer else [np.concatenate(outputs)]
