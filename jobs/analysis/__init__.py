"""Judging answers, which only reads an OUTPUT: evaluate, compare and report."""
