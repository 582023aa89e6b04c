"""Running a loaded model over pairs: batches, recovery from failures, and second readings."""
