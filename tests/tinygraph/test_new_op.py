"""A new op is one class: in a copy of the package, everything else finds it by itself."""

import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path

import tinygraph as tg

ROOT = Path(__file__).parents[2]
NEW_OP = '''

class Softsign(Op):
    """out = x/(c + |x|), so ∂L/∂x = g·c/(c + |x|)²."""

    traceable = rowwise = True
    c = 2.0

    def forward(self, x):
        return x / (self.c + abs(x))

    def backward_x(self, grad, out, x):
        return grad * self.c / (self.c + abs(x)) ** 2
'''
SCRIPT = """
import numpy as np, tinygraph as tg
from checker_cases import built_in_ops
from generate import ops_page
from hypothesis import Phase, find, settings
from random_graphs import public_ops, random_graphs
from tinygraph.fast.splitting import find_split

assert tg.Softsign in built_in_ops()
assert "`Softsign(x, c=2.0)`" in ops_page()
has_it = lambda graph: any(isinstance(node, tg.Softsign) for node in graph.order)
search = settings(derandomize=True, database=None, max_examples=2000, phases=[Phase.generate])
find(random_graphs(ops=public_ops()), has_it, settings=search)

graph = tg.Graph(tg.Mean(tg.Softsign(tg.Input("X", ("n", 50)) * tg.Parameter("w", 1.0))))
assert find_split([graph.output], graph.wrt)[0] == "n"
assert "backward_x" not in str(tg.explain(graph))
assert "abs(" in graph.compile().source
"""


def test_the_suite_the_random_graphs_the_manual_and_row_blocks_find_it(tmp_path):
    ops = shutil.copytree(Path(inspect.getfile(tg.Graph)).parent, tmp_path / "tinygraph") / "ops"
    with open(ops / "activations.py", "a", encoding="utf-8") as file:
        file.write(NEW_OP)
    with open(ops / "__init__.py", "a", encoding="utf-8") as file:
        file.write('from .activations import Softsign\n__all__ += ["Softsign"]\n')
    path = os.pathsep.join([str(ROOT / "tests"), str(ROOT / "docs")])
    subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, check=True
    )
