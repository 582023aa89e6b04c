"""`spark-submit jobs/search.py ...` is `spanmill search ...`."""

import sys

from spanmill.jobs.cli import main

if __name__ == "__main__":
    main(["search", *sys.argv[1:]])
