"""Scores, intervals and verdicts: pure functions of saved predictions."""
