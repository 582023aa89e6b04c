import re
import tomllib
from datetime import date

import nbclient
import nbformat
import pytest
import shell_examples
from shell_examples import NEED_CATALOG, NEED_S3, blocks
from tables import ROOT, answers

from spanmill.configs import load_settings

PAGES = shell_examples.pages()


def test_the_readme_lists_every_page_and_the_tutorial_shows_its_own_settings():
    assert set(PAGES) == {ROOT / "README.md", *ROOT.glob("docs/**/*.md")}
    assert blocks(ROOT / "docs/tutorial.md", "toml") == [(ROOT / "data/contracts.toml").read_text()]


@pytest.mark.slow
@pytest.mark.timeout(2400)
def test_every_shell_example_runs_in_order(tmp_path):
    """The suites that have S3 and a catalog run the examples that need those."""
    folder = shell_examples.clone(tmp_path)
    local = [each for each in shell_examples.examples() if NEED_S3 not in each and NEED_CATALOG not in each]
    printed = "".join(shell_examples.run(example, folder) for example in local)
    assert "cell(s) confirmed" in printed
    assert "not taken" not in printed
    assert (printed.count('"value":"2021-05-02"'), printed.count('"answer":"Ada Quill"')) == (1, 1)
    rows = {row["path"]: row for row in answers(folder / "out/contracts", "path")}
    assert len(rows) == 12
    assert rows["elm-row-printing.md"]["qa_signed"] == date(2025, 3, 5)
    assert rows["birchway-software.pdf"]["qa_details"]["notice"]["note"] == "corrected in review"
    assert sum(row["qa_notice"] is not None for row in rows.values()) == 9
    assert "reviews: 50 held, 0 lapsed" in printed
    assert "agreement with the run's own answers" in printed
    unreviewed = rows["juniper-lifts.txt"]
    assert (unreviewed["qa_fee"], unreviewed["qa_details"]["fee"]["source"]) == (5300, "guide")
    assert all(len(row["qa_parties"]) > 1 and row["qa_fee"] for row in rows.values())


def anchors(page):
    """As GitHub makes them of its headings."""
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_settings_load(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    for block in blocks(page, "toml"):
        assert load_settings(**tomllib.loads(block)) != load_settings()


def test_the_python_page_runs(spark, tmp_path):
    (tmp_path / "data").symlink_to(ROOT / "data")
    # The shared JVM keeps its own working folder.
    code = re.sub(r'"(data|out)/', rf'"{tmp_path}/\1/', "".join(blocks(ROOT / "docs/python.md", "python")))
    exec(code, {})
    assert "<b>10</b>rows" in (tmp_path / "out/a/report.html").read_text()


@pytest.mark.slow
def test_the_notebook_runs():
    notebook = nbformat.read(ROOT / "docs/tour.ipynb", 4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": ROOT / "docs"}}).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in data for data in shown)
    assert any("<mark>Oriel Thrane</mark>" in data.get("text/html", "") for data in shown)
