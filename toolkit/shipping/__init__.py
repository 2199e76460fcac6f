"""One classifier to keep: training it, predicting with it and exporting it."""
