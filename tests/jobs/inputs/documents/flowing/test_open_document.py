"""An OpenDocument text reads as it would print."""

import pytest
from office_files import extracted, open_document

STRUCK, HIDDEN = "struck-out or deleted text was left out", "hidden text was left out"
STYLES = """
<style:style style:name="Old" style:family="text">
  <style:text-properties style:text-line-through-style="solid"/></style:style>
<style:style style:name="Older" style:family="text" style:parent-style-name="Old"/>
<style:style style:name="Up" style:family="text">
  <style:text-properties style:text-position="super 58%"/></style:style>
<style:style style:name="Tip" style:family="paragraph">
  <style:text-properties text:display="none"/></style:style>
<text:outline-style><text:outline-level-style text:level="1" style:num-format="I" style:num-suffix="."/>
</text:outline-style>
<text:list-style style:name="Clauses">
  <text:list-level-style-number text:level="1" style:num-format="1" style:num-suffix="."/>
  <text:list-level-style-number text:level="2" style:num-format="a" text:display-levels="2"/>
</text:list-style>
"""


def p(text):
    return f"<text:p>{text}</text:p>"


def items(*contents, settings=""):
    listed = "".join(f"<text:list-item>{each}</text:list-item>" for each in contents)
    return f'<text:list text:style-name="Clauses" {settings}>{listed}</text:list>'


def row(*texts):
    cells = (
        each if each.startswith("<") else f"<table:table-cell>{p(each)}</table:table-cell>" for each in texts
    )
    return f"<table:table-row>{''.join(cells)}</table:table-row>"


@pytest.mark.parametrize(
    ("body", "text", "note"),
    [
        (p('a\n b<text:s text:c="3"/>c<text:line-break/>d<text:tab/>e'), "a b   c\nd  e", None),
        (p('Pay <text:span text:style-name="Older">$10</text:span> $20'), "Pay $20", STRUCK),
        ('<text:p text:style-name="Tip">$10</text:p>' + p("$20"), "$20", HIDDEN),
        (f'<text:section text:display="none">{p("$10")}</text:section>' + p("$20"), "$20", HIDDEN),
        (
            f"<text:tracked-changes><text:changed-region><text:deletion>{p('$10')}</text:deletion>"
            "</text:changed-region></text:tracked-changes>" + p("<text:change/>$20"),
            "$20",
            STRUCK,
        ),
        (p('346<text:span text:style-name="Up">2</text:span>'), "346 ²", None),
        (
            p(
                f"346<text:note><text:note-citation>1</text:note-citation><text:note-body>{p('Or so.')}"
                "</text:note-body></text:note> staff"
            ),
            "346 [1] staff\n\n[1] Or so.",
            None,
        ),
        (p(f"a <draw:frame><draw:text-box>{p('Box')}</draw:text-box></draw:frame>b"), "a b\n\nBox", None),
        (
            p("a<draw:frame><draw:image/><svg:title>x</svg:title></draw:frame>"),
            "a",
            "pictures were not read: 1",
        ),
        (p(f"a<office:annotation>{p('Why?')}</office:annotation>"), "a", "comments were left out: 1"),
        (
            "<office:forms><form:form>"
            '<form:checkbox form:id="c" form:label="Pets" form:current-state="checked"/>'
            "</form:form></office:forms>" + p('<draw:control draw:control="c"/>'),
            "☒ Pets",
            None,
        ),
        (
            '<text:h text:outline-level="1">Terms</text:h>'
            + items(p("a") + items(p("b"), p("c")))
            + items(p("d"), settings='text:continue-numbering="true"')
            + items(p("e")),
            "I. Terms\n\n1. a\n\n1.a b\n\n1.b c\n\n2. d\n\n1. e",
            None,
        ),
        (
            f"<table:table><table:table-header-rows>{row('Area', 'Fee')}</table:table-header-rows>"
            + row(f'<table:table-cell table:number-rows-spanned="2">{p("North")}</table:table-cell>', "1")
            + row("<table:covered-table-cell/>", "2")
            + "</table:table>",
            "Area: North, Fee: 1.\nArea: North, Fee: 2.",
            None,
        ),
    ],
    ids=range(13),
)
def test_a_text_reads_as_it_is_seen(body, text, note):
    assert extracted("odt", open_document(body, STYLES))[:3] == (text, None, note)


def test_only_the_page_styles_in_use_give_headers_and_footers():
    pages = "".join(
        f'<style:master-page style:name="{name}"><style:header>{p(name)}</style:header>'
        f"<style:footer>{p('Acme')}</style:footer></style:master-page>"
        for name in ("Envelope", "Standard")
    )
    assert extracted("odt", open_document(p("Body"), pages=pages)).text == "Standard\n\nBody\n\nAcme"


def test_an_encrypted_text_says_so():
    locked = open_document(
        "", manifest="<manifest:file-entry><manifest:encryption-data/></manifest:file-entry>"
    )
    assert "is encrypted" in extracted("odt", locked).problem
