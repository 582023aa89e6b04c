"""`spark-submit jobs/teach.py ...` is `spanmill teach ...`."""

import sys

from spanmill.jobs.cli import main

if __name__ == "__main__":
    main(["teach", *sys.argv[1:]])
