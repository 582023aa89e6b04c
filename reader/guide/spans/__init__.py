"""Scoring the spans of a text as values of one question, with no tokenizer and no model."""
