"""From logits to spans, scores and the table of answers."""
