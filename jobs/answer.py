"""`spark-submit jobs/answer.py ...` is `spanmill answer ...`."""

import sys

from spanmill.jobs.cli import main

if __name__ == "__main__":
    main(["answer", *sys.argv[1:]])
