"""A second opinion from an LLM server, which counts only where it quotes the text."""
