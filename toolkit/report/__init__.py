"""A run in words, tables and charts."""
