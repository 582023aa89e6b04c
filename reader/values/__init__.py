"""Finding dates, numbers, lists and sentences in text."""
