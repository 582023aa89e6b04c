"""What `spanmill teach` learns, and ranking the sentences of a document with it."""
