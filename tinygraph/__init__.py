"""Computational graphs with hand-written backward rules."""

from pathlib import Path

# In a checkout, models/, viz/ and app/ stand beside this folder. Installed, they are inside it.
if not (Path(__file__).parent / "models").is_dir():
    __path__.append(str(Path(__file__).parent.parent))
