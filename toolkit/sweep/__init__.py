"""Recipes, cells, the run folder and the order of work."""
