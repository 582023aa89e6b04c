"""Email, as .eml and .msg files."""
