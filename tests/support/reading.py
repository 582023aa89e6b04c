"""An INPUT's rows, without inference."""

from spanmill.configs import Settings
from spanmill.jobs.inputs.source import Input
from spanmill.jobs.runtime.session import job_session


def read(path, **options):
    """Working columns are left out unless they hold something."""
    settings = Settings(**options)
    with job_session(settings) as session:
        found = Input(session, path, settings).read().frame.collect()
    return [
        {
            key.removeprefix("_spanmill_"): value
            for key, value in row.asDict(True).items()
            if value is not None or not key.startswith("_spanmill_")
        }
        for row in found
    ]


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])
