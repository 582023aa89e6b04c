"""The review page and its HTTP interface. The command hands it documents, and ways to store and to learn."""
