"""Formats whose text flows from block to block: web pages, word processors' files and slides."""
