"""Right answers, as people bring them: a column of gold, a file of labels, or their own records."""
