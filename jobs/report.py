"""`spark-submit jobs/report.py ...` is `spanmill report ...`."""

import sys

from spanmill.jobs.cli import main

if __name__ == "__main__":
    main(["report", *sys.argv[1:]])
