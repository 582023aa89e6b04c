"""A model as data: its checkpoint, its prepared file, its encoder, and the text that checks it."""
