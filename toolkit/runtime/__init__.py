"""Prediction from raw text, without torch.

An exported wheel carries a copy of this package, so it imports nothing else of the toolkit's.
"""
