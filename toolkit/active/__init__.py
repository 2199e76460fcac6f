"""Active learning: a quick model, and the choice of the rows that it would learn most from."""
