"""The command line: thin shells over the functions that `toolkit` exports."""
