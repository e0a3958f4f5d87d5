import subprocess
import sys

import pytest

SMALL_FITS = """
import sys
import numpy as np
from tinygraph import models

X, y = np.random.default_rng(0).poisson(2, (500, 30)), np.arange(500) % 3
for model in (models.LogisticRegression(), models.MLPClassifier(max_iter=20), models.MultinomialNB()):
    model.fit(X, y).predict_proba(X)
print([name for name in ("numba", "llvmlite") if name in sys.modules])
"""

LARGE_FIT = """
from sklearn.datasets import load_digits
from tinygraph.models import MLPClassifier

X, y = load_digits(return_X_y=True)
print(MLPClassifier(tol=0.01).fit(X, y).score(X, y))
"""


@pytest.mark.slow
@pytest.mark.parametrize("error", ["ImportError", "OSError"])
def test_a_large_fit_runs_on_numpy_beside_a_numba_that_fails_to_import(error, tmp_path):
    (tmp_path / "numba.py").write_text(f"open('tried', 'w').close()\nraise {error}('NumPy is too new')")
    run = subprocess.run([sys.executable, "-c", LARGE_FIT], capture_output=True, text=True, cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert float(run.stdout) > 0.95
    assert (tmp_path / "tried").exists()


def test_small_fits_load_neither_numba_nor_llvmlite():
    run = subprocess.run([sys.executable, "-c", SMALL_FITS], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "[]"
