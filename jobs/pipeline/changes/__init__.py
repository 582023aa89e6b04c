"""What changed overnight: each value since the table that is replaced, and each question's shares."""
