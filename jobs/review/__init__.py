"""The commands that take people's corrections back: sheets, verdicts and teaching."""
