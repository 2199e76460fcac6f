"""Ridge regression for all classes at once."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Matrix = NDArray[np.float32]


def ridge(features: sparse.csr_matrix, targets: Matrix, penalty: float, steps: int) -> Matrix:
    """The weights, by conjugate gradients on the dual problem.

    scikit-learn's sparse solvers pass over the features once for each class and step.
    """
    dual, residual = np.zeros_like(targets), targets.copy()
    direction, error = residual.copy(), np.square(residual).sum(0)
    tiny = np.float32(1e-20)
    for _ in range(steps):
        image = features @ (features.T @ direction) + np.float32(penalty) * direction
        stride = error / ((direction * image).sum(0) + tiny)
        dual += stride * direction
        residual -= stride * image
        error, before = np.square(residual).sum(0), error
        direction = residual + error / (before + tiny) * direction
    weights: Matrix = features.T @ dual
    return weights
