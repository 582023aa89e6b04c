"""Commands that read a finished OUTPUT: evaluate, compare and report."""
