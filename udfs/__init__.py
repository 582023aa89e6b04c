"""The bridge to Spark."""
