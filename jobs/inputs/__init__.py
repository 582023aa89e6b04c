"""From INPUT to a table of rows: finding files, telling their format, and reading them."""
