import re
import tomllib

import nbclient
import nbformat
import pytest
from tables import ROOT

from spanmill.configs import load_settings

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_settings_load(page):
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
        assert (page.parent / target).exists()
    for block in blocks(page, "toml"):
        assert load_settings(**tomllib.loads(block)) != load_settings()


def test_the_python_page_runs(spark, tmp_path):
    (tmp_path / "data").symlink_to(ROOT / "data")
    # The shared JVM keeps its own working folder.
    code = re.sub(r'"(data|out)/', rf'"{tmp_path}/\1/', "".join(blocks(ROOT / "docs/python.md", "python")))
    exec(code, {})
    assert (tmp_path / "out/a/report.html").exists()


def test_the_notebook_runs():
    notebook = nbformat.read(ROOT / "docs/tour.ipynb", 4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": ROOT / "docs"}}).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in data for data in shown)
    assert any("<mark>Oriel Thrane</mark>" in data.get("text/html", "") for data in shown)
