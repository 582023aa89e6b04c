"""An S3 server on loopback, and the Spark properties that reach it. `make test-services` installs both."""

import urllib.parse
import urllib.request
from contextlib import contextmanager

from processes import free_port, listening, started, wait_for
from pyarrow import fs
from tables import ROOT

SERVICES = ROOT / ".venv-services"


class Bucket:
    def __init__(self, endpoint, name="lake"):
        self.endpoint, self.name = endpoint, name
        self.files = fs.S3FileSystem(
            access_key="test",
            secret_key="test",
            region="us-east-1",
            endpoint_override=endpoint,
            allow_bucket_creation=True,
        )
        self.files.create_dir(name)

    @property
    def properties(self):
        s3a = {
            "endpoint": self.endpoint,
            "endpoint.region": "us-east-1",
            "path.style.access": "true",
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "access.key": "test",
            "secret.key": "test",
            "committer.name": "magic",
        }
        cloud = "org.apache.spark.internal.io.cloud"
        return {f"spark.hadoop.fs.s3a.{key}": value for key, value in s3a.items()} | {
            "spark.driver.extraClassPath": f"{SERVICES}/jars/s3/*",
            "spark.sql.sources.commitProtocolClass": f"{cloud}.PathOutputCommitProtocol",
            "spark.sql.parquet.output.committer.class": f"{cloud}.BindingParquetOutputCommitter",
        }

    def url(self, key):
        return f"s3a://{self.name}/{key}"

    def upload(self, local, key):
        for path in local.rglob("*") if local.is_dir() else [local]:
            if path.is_file():
                self.put(key + str(path).removeprefix(str(local)), path.read_bytes())

    def put(self, key, content):
        self._request(f"{self.name}/{urllib.parse.quote(key)}", content)

    def keys(self, prefix):
        found = self.files.get_file_info(fs.FileSelector(f"{self.name}/{prefix}", True, True))
        return [info.path.removeprefix(f"{self.name}/{prefix}/") for info in found if info.is_file]

    def download(self, prefix, local):
        for key in self.keys(prefix):
            (local / key).parent.mkdir(parents=True, exist_ok=True)
            with self.files.open_input_file(f"{self.name}/{prefix}/{key}") as file:
                (local / key).write_bytes(file.read())
        return local

    def refuse(self, **rule):
        """See s3_server.py."""
        return int(self._request("_refuse?" + urllib.parse.urlencode(rule), b""))

    def _request(self, path, content):
        headers = {"Content-Type": "application/octet-stream", "Authorization": "AWS test:unchecked"}
        request = urllib.request.Request(f"{self.endpoint}/{path}", content, headers, method="PUT")
        with urllib.request.urlopen(request) as response:
            return response.read()


@contextmanager
def s3_bucket():
    port = free_port()
    with started(SERVICES / "bin/python", ROOT / "tests/support/s3_server.py", port) as server:
        wait_for(lambda: listening(port), server)
        yield Bucket(f"http://127.0.0.1:{port}")
