"""From rows to published answers: planning, the result cache, the nightly run and the stream."""
