"""The one way from a stored result to the user's row: the LLM, the review, the value and the layout."""
