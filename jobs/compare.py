"""`spark-submit jobs/compare.py ...` is `spanmill compare ...`."""

import sys

from spanmill.jobs.cli import main

if __name__ == "__main__":
    main(["compare", *sys.argv[1:]])
