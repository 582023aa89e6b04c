"""What every job stands on: a Spark session, its file systems, and errors as one line."""
