"""What theory says of fine-tuning: McAllester's PAC-Bayes bound."""

import math

PRIOR_DEVIATION, RISK = 0.01, 0.05


def pac_bayes_gap(weights_moved: float, rows: int) -> float:
    """The most by which test error exceeds training error, for a noisy copy of the model.

    Prior and posterior are Gaussians of one deviation, around the weights before and after.
    """
    divergence = weights_moved**2 / (2 * PRIOR_DEVIATION**2)
    return math.sqrt((divergence + math.log(2 * math.sqrt(rows) / RISK)) / (2 * rows))
