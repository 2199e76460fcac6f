"""A linear model over character n-grams, which `ulmfit-plus` adds to the network."""
