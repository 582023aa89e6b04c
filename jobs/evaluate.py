"""`spark-submit jobs/evaluate.py ...` is `spanmill evaluate ...`."""

import sys

from spanmill.jobs.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
