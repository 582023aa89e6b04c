"""Judging answers and learning from them: evaluate, compare, report and teach."""
