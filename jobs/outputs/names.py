"""What an OUTPUT folder holds."""

ANSWERS = "answers"
CHANGES = "changes"
STATS = "stats"
RUN = "run.json"
METRICS = "metrics.prom"
REPORT = "report.html"
PRIVATE = "_spanmill"

# In PRIVATE.
RUN_COPY = "run-copy.json"
LEDGER = "ledger"
