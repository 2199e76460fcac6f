"""ULMFiT: the tokenizer, the AWD-LSTM and its three training stages."""
