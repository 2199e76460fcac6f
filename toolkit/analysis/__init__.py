"""Curves and verdicts: pure functions of a run's results."""
