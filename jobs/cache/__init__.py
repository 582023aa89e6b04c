"""The result cache: every answer already paid for, keyed by what it depends on."""
