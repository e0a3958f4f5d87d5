"""A graph's mathematics, derived from its ops' own rules.

One op:   rules picks the formula for each method, and paper has the one for each primitive in it.
A graph:  steps writes the forward pass, and derivation the backward one, helped by algebra and composites.
To read:  lines says what to show, and repeats what to say only once; notation and typeset write the formulas,
          and explanation lays them out.
"""

from .derivation import Derivation
from .explanation import Explanation, explain
from .steps import Path, Step

__all__ = ["Derivation", "Explanation", "Path", "Step", "explain"]
