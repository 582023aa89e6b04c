"""`spanmill search`: the best passages of a corpus, with the model reading only those."""
