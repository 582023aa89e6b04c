"""The docs' shell examples, and running them in a copy of the tree as a reader would."""

import os
import re
import shutil
import subprocess
import sysconfig

from tables import ROOT

NEED_S3, NEED_CATALOG = "s3a://", "--table "

# No YARN is here, and `make test` is what runs this.
_STAND_INS = """
spark-submit() {
    if [[ $* == *--archives* ]]; then master='local-cluster[1,1,1024]'; else master='local[2]'; fi
    command spark-submit "${@/#yarn/$master}"
}
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
make() { command make --old-file .venv/installed $([ "$1" = demo ] || echo --dry-run) "$@"; }
"""


def pages():
    """In the order in which the README lists them."""
    listed = re.findall(r"\((docs/[\w/]+\.md)\)", (ROOT / "README.md").read_text().partition("## Docs")[2])
    return [ROOT / name for name in dict.fromkeys(["README.md", *listed])]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def examples():
    """Without those that only repeat earlier commands, as a page may to start with one."""
    kept, seen = [], set()
    for block in (block for page in pages() for block in blocks(page, "sh")):
        if not seen.issuperset(lines := block.splitlines()):
            kept.append(block)
        seen.update(lines)
    return kept


def clone(folder):
    ignored = shutil.ignore_patterns(".*", "build", "out", "*.egg-info", "__pycache__", "node_modules")
    copy = shutil.copytree(ROOT, folder / "clone", ignore=ignored)
    (copy / ".venv").symlink_to(ROOT / ".venv")
    return copy


def run(example, folder, properties=None):
    """Its output. Spark's `properties` are set as an administrator would, outside the example."""
    (conf := folder / ".conf").mkdir(exist_ok=True)
    (conf / "spark-defaults.conf").write_text(
        "".join(f"{key} {value}\n" for key, value in (properties or {}).items())
    )
    environment = os.environ | ({"SPARK_CONF_DIR": str(conf)} if properties else {})
    if "venv-pack" in example:  # so that pip finds torch installed, and does not pack its gigabytes
        environment["PYTHONPATH"] = sysconfig.get_path("purelib")
    result = subprocess.run(
        ["bash", "-ec", _STAND_INS + example], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, example + result.stderr[-3000:]
    return result.stdout
