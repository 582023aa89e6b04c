"""The OUTPUT folder: its lock, publishing, the run record and metrics."""
