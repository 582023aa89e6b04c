"""The command's side of the review page: the sample, the files' pages, and the guide."""
