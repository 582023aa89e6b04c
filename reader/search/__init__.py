"""Ranking the passages of a whole corpus by BM25, one batch of documents at a time."""
