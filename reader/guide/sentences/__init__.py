"""Ranking the sentences of a document by how well they answer one question."""
