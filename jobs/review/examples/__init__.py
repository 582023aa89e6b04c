"""Each kind of labels that `teach` takes, as examples."""
