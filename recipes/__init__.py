"""The recipes that `toolkit recipe NAME` knows, one TOML file each."""
