"""A graph's mathematics, derived from its ops' own rules.

One op:   rules turns each of its methods into a formula, of the kind that expressions defines.
A graph:  steps writes the forward pass, and derivation the backward one, helped by algebra and composites.
To read:  lines says what to show, and repeats which blocks to skip; notation and typeset write the formulas,
          and explanation lays them out.
"""

from .derivation import Derivation
from .explanation import Explanation, explain
from .steps import Path, Step

__all__ = ["Derivation", "Explanation", "Path", "Step", "explain"]
