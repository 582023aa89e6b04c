import pytest

from spanmill.configs import Settings
from spanmill.jobs.runtime.session import job_session
from spanmill.udfs.sessions import frame_of


@pytest.mark.parametrize("rows", [[], [(2**62 + 1, ["é"], None), (None, [], 0.5)]])
def test_a_jobs_small_table_arrives_whole_and_needs_no_python_worker(spark, rows):
    with job_session(Settings()) as session:
        frame = frame_of(session.spark, rows, "id long, texts array<string>, score double")
        assert list(map(tuple, frame.collect())) == rows
        assert frame._jdf.queryExecution().optimizedPlan().nodeName() == "LocalRelation"
