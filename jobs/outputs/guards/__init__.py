"""What new rows must pass before they join or replace a stored table."""
