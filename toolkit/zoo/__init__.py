"""The parts of the model zoo: a BiLSTM, and word vectors from fastText."""
