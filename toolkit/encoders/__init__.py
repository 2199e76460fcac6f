"""Pretrained encoders from the hub or a folder, and their tokenizers."""
