import os
import subprocess
import sys
from importlib.metadata import version

import pytest
from shell_examples import clone
from tables import ROOT, answers

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_it_runs_when_installed_outside_the_checkout(tiny, tmp_path, kind):
    source, site = clone(tmp_path), tmp_path / "site"
    (source / ".venv").unlink()
    pip = [sys.executable, "-m", "pip", "-q"]
    offline = ["--no-deps", "--no-build-isolation"]
    if kind == "wheel":
        subprocess.check_call([*pip, "wheel", *offline, "-w", tmp_path, source])
        [package] = tmp_path.glob("*.whl")
    else:
        for step in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m all"):
            subprocess.check_output(["git", *step.split()], cwd=source)
        package = f"git+{source.as_uri()}"
    subprocess.check_call([*pip, "install", *offline, "--target", site, package])
    assert {path.name for path in site.iterdir()} == {
        "bin",
        "spanmill",
        f"spanmill-{version('spanmill')}.dist-info",
    }
    assert (site / "spanmill/jobs/analysis/report.html").exists()
    command = [site / "bin/spanmill", "answer", ROOT / "data/sample.parquet", "out", "--model", tiny]
    subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})
    assert len(answers(tmp_path / "out")) == 10
    assert any(site.glob("spanmill/reader/backends/cpu/__pycache__/*.nbi"))  # so the workers ran this copy
