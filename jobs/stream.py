"""`spark-submit jobs/stream.py ...` is `spanmill stream ...`."""

import sys

from spanmill.jobs.cli import main

if __name__ == "__main__":
    main(["stream", *sys.argv[1:]])
