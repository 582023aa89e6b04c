"""Files that hold one text each: PDF, Word, HTML, Markdown, plain text and email."""
