"""What an OUTPUT folder holds."""

ANSWERS = "answers"
STATS = "stats"
RUN = "run.json"
METRICS = "metrics.prom"
REPORT = "report.html"
PRIVATE = "_spanmill"
