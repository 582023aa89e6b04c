"""The ways to compute logits on a device, and the choice among them."""
