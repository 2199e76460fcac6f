"""Names for the kinds of arrays that the layers hand to each other."""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer]
Scores = NDArray[np.floating]  # (texts, classes); the highest wins
