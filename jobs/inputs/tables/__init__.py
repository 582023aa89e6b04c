"""Files that hold rows: Parquet, CSV, JSON, Arrow and Excel."""
