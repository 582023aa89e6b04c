"""A Word document reads as it would print."""

import shutil
import subprocess

import pytest
from docx.shared import Pt
from office_files import extracted, paragraph, picture, run, saved, word_document

STRUCK, HIDDEN = "struck-out or deleted text was left out", "hidden text was left out"
CHANGE = 'w:id="1" w:author="Bo" w:date="2026-01-05T10:00:00Z"'


def read(*body, **parts):
    return extracted("docx", saved(word_document("".join(body), **parts)))


def field(code, result=None, data=""):
    shown = "" if result is None else f'<w:r><w:fldChar w:fldCharType="separate"/></w:r>{run(result)}'
    code = code if code.startswith("<") else f"<w:r><w:instrText>{code}</w:instrText></w:r>"
    return (
        f'<w:r><w:fldChar w:fldCharType="begin">{data}</w:fldChar></w:r>{code}{shown}'
        '<w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )


def old_tick_box(state):
    return field("FORMCHECKBOX", data=f"<w:ffData><w:checkBox>{state}</w:checkBox></w:ffData>")


def control(settings, content):
    return f"<w:sdt><w:sdtPr>{settings}</w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>"


def deleted(text):
    return f'<w:del {CHANGE}><w:r><w:delText xml:space="preserve">{text}</w:delText></w:r></w:del>'


def text_box(text):
    box = f"<v:textbox><w:txbxContent>{paragraph(text)}</w:txbxContent></v:textbox>"
    shape = f"<w:pict><v:shape>{box}</v:shape></w:pict>"
    twice = f"<mc:Choice Requires='v'>{shape}</mc:Choice><mc:Fallback>{shape}</mc:Fallback>"
    return f"<w:r><mc:AlternateContent>{twice}</mc:AlternateContent></w:r>"


def cell(content, properties=""):
    content = content if content.startswith("<") else paragraph(content)
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{content}</w:tc>"


def row(*cells, properties=""):
    cells = "".join(each if each.startswith("<") else cell(each) for each in cells)
    return f"<w:tr><w:trPr>{properties}</w:trPr>{cells}</w:tr>"


def table(*rows):
    return (
        "<w:tbl><w:tblPr/><w:tblGrid>"
        + '<w:gridCol w:w="2000"/>' * 3
        + f"</w:tblGrid>{''.join(rows)}</w:tbl>"
    )


def level(depth, style, pattern, more=""):
    return (
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{style}"/>{more}'
        f'<w:lvlText w:val="{pattern}"/></w:lvl>'
    )


def item(text, depth=0, list_id=70, mark=""):
    numbered = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>'
    return paragraph(text, properties=f"{numbered}<w:rPr>{mark}</w:rPr>")


CLAUSES = (
    '<w:abstractNum w:abstractNumId="70">'
    + level(0, "upperRoman", "Article %1", '<w:pStyle w:val="Article"/>')
    + level(1, "decimalZero", "%1.%2", "<w:isLgl/>")
    + level(2, "lowerLetter", "(%3)")
    + '</w:abstractNum><w:num w:numId="70"><w:abstractNumId w:val="70"/></w:num>'
    '<w:num w:numId="71"><w:abstractNumId w:val="70"/>'
    '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride></w:num>'
)
STYLES = (
    '<w:style w:type="paragraph" w:styleId="Article"><w:name w:val="Article"/>'
    '<w:pPr><w:numPr><w:numId w:val="70"/></w:numPr></w:pPr></w:style>'
    '<w:style w:type="paragraph" w:styleId="Secret"><w:name w:val="Secret"/>'
    "<w:rPr><w:vanish/></w:rPr></w:style>"
    '<w:style w:type="paragraph" w:styleId="Tip"><w:name w:val="Tip"/><w:basedOn w:val="Secret"/></w:style>'
    '<w:style w:type="character" w:styleId="Old"><w:name w:val="Old"/><w:rPr><w:strike/></w:rPr></w:style>'
)
FOOTNOTE = f'<w:footnote w:id="7">{paragraph("<w:r><w:footnoteRef/></w:r>", " Unaudited.")}</w:footnote>'
REFERENCE = '<w:r><w:footnoteReference w:id="7"/></w:r>'
RAISED = '<w:vertAlign w:val="superscript"/>'
FEES = table(
    row("Area", "Plan", "Fee", properties="<w:tblHeader/>"),
    row(cell("North", '<w:vMerge w:val="restart"/>'), "Solo", "$19"),
    row(cell("", "<w:vMerge/>"), "Team", "$95"),
    row("South", cell("Closed", '<w:gridSpan w:val="2"/>')),
)
FEES_TEXT = (
    "Area: North, Plan: Solo, Fee: $19.\nArea: North, Plan: Team, Fee: $95.\nArea: South, Plan / Fee: Closed."
)
CHOICES = '<w:ddList><w:result w:val="1"/><w:listEntry w:val="Solo"/><w:listEntry w:val="Team"/></w:ddList>'


@pytest.mark.parametrize(
    ("parts", "text", "note"),
    [
        (["To ", f'<w:fldSimple w:instr="MERGEFIELD n">{run("Ada")}</w:fldSimple>', "."], "To Ada.", None),
        ([field(field("MERGEFIELD sex", "F"), "Madam")], "Madam", None),
        ([field("FORMDROPDOWN", data=f"<w:ffData>{CHOICES}</w:ffData>")], "Team", None),
        (
            [old_tick_box("<w:checked/>"), " A ", old_tick_box('<w:default w:val="0"/>'), " B"],
            "☒ A ☐ B",
            None,
        ),
        ([control('<w14:checkbox><w14:checked w14:val="1"/></w14:checkbox>', run("R")), " A"], "☒ A", None),
        (
            [
                '<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>',
                run("m", '<w:rFonts w:ascii="Symbol"/>'),
            ],
            "☑μ",
            None,
        ),
        (["By ", control("<w:date/>", run("3 May"))], "By 3 May", None),
        (
            ["By ", control("<w:showingPlcHdr/>", run("Click here"))],
            "By",
            "prompts of empty fields were left out: 1",
        ),
        (["one", '<w:r><w:br w:type="page"/></w:r>', "two", "<w:r><w:cr/></w:r>", "3"], "one\ntwo\n3", None),
        (["Pay ", run("$10", "<w:strike/>"), " $20"], "Pay $20", STRUCK),
        ([run("$10", '<w:rStyle w:val="Old"/>'), run("$20", '<w:strike w:val="0"/>')], "$20", STRUCK),
        ([deleted("$10"), f"<w:ins {CHANGE}>{run('$20')}</w:ins>"], "$20", STRUCK),
        (
            [f"<w:moveFrom {CHANGE}>{run('a')}</w:moveFrom><w:moveTo {CHANGE}>{run('b')}</w:moveTo>"],
            "b",
            STRUCK,
        ),
        ([run("$10", "<w:vanish/>"), "$20"], "$20", HIDDEN),
        (
            ["346", run("1", RAISED), run("2", RAISED), " on the 1", run("st", RAISED)],
            "346 ¹² on the 1st",
            None,
        ),
        (["The rent ", text_box("Paid"), "is due."], "The rent is due.\n\nPaid", None),
        (["We had 346", REFERENCE, " staff."], "We had 346 [1] staff.\n\n[1] Unaudited.", None),
        (["$20", '<w:r><w:commentReference w:id="1"/></w:r>'], "$20", "comments were left out: 1"),
        (["a", '<w:r><w:fldChar w:fldCharType="begin"/></w:r>', "b"], "a", HIDDEN),
        (["x ", "<m:oMath><m:f><m:num/><m:den/></m:f></m:oMath>"], "x", "equations were not read: 1"),
    ],
    ids=range(20),
)
def test_a_paragraph_reads_as_it_is_seen(parts, text, note):
    found = read(paragraph(*parts), styles=STYLES, footnotes=FOOTNOTE)
    assert (found.text, found.note) == (text, note)


def test_clauses_have_their_numbers_and_deleted_or_hidden_ones_take_none():
    found = read(
        paragraph("Rent", properties='<w:pStyle w:val="Article"/>'),
        item("Amount", 1),
        item(deleted("Gone"), 1, mark=f"<w:del {CHANGE}/>"),
        paragraph("Drafting tip", properties='<w:pStyle w:val="Tip"/>'),
        item("Date", 1),
        item("monthly", 2),
        item("Pets"),
        item("None", 1),
        item("Schedule", list_id=71),
        item("Plans", list_id=71),
        styles=STYLES,
        numbering=CLAUSES,
    )
    assert found.text.split("\n\n") == [
        *("Article I Rent", "1.01 Amount", "1.02 Date", "(a) monthly"),
        *("Article II Pets", "2.01 None", "Article IX Schedule", "Article X Plans"),
    ]
    assert found.note == f"{STRUCK}; {HIDDEN}"


def test_only_the_headers_and_footers_that_show_are_read_and_each_once():
    document = word_document(paragraph("Body"))
    first = document.sections[0]
    first.header.paragraphs[0].text, first.footer.paragraphs[0].text = "Ref 42", "Acme Ltd"
    first.first_page_header.paragraphs[0].text = "Letterhead"
    document.add_section()
    assert extracted("docx", saved(document)).text == "Ref 42\n\nBody\n\nAcme Ltd"
    document.sections[0].different_first_page_header_footer = True
    assert extracted("docx", saved(document)).text == "Letterhead\n\nRef 42\n\nBody\n\nAcme Ltd"


def test_merged_nested_wrapped_and_deleted_cells():
    assert read(FEES).text == FEES_TEXT
    outer = table(
        control("", row("Fees", cell(FEES + paragraph("")))),
        row("Old", "$5", properties=f"<w:del {CHANGE}/>"),
        row("Owner", control("", cell("Ada"))),
    )
    assert read(outer)[:3] == (f"Fees  {FEES_TEXT}\n\nOwner  Ada", None, STRUCK)


@pytest.mark.parametrize(
    "inserted",
    [
        b"<html><p>Pay <s>$10</s>$20",
        rb"{\rtf1 Pay {\strike $10}$20}",
        b"MIME-Version: 1.0\nContent-Type: text/html\n\n<p>Pay <s>$10</s>$20",
        saved(word_document(paragraph("Pay ", deleted("$10"), "$20"))),
    ],
    ids=["html", "rtf", "mht", "docx"],
)
def test_a_file_is_read_by_its_content_when_inserted_or_named_doc(inserted):
    found = read(paragraph("Terms"), '<w:altChunk r:id="aFChunk"/>', aFChunk=inserted)
    assert (found.text, found.note) == ("Terms\n\nPay $20", "inserted files were not read whole: 1")
    assert extracted("doc", inserted)[:3] == ("Pay $20", None, STRUCK)


def test_pictures_are_in_the_note_but_icons_are_not():
    document = word_document("")
    for width in (200, 12):
        document.add_picture(picture(), width=Pt(width))
    assert extracted("docx", saved(document)).problem == "the file has no text (pictures were not read: 1)"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.parametrize("extension", ["odt", "rtf", "docx"])
def test_a_document_reads_the_same_once_libreoffice_has_saved_it(tmp_path, extension):
    body = [
        paragraph("Rent", properties='<w:pStyle w:val="Article"/>'),
        item("monthly", 2),
        paragraph(
            "Pay ", deleted("£10"), run("£15", "<w:strike/>"), run("£17", "<w:vanish/>"), "£20", REFERENCE
        ),
        paragraph("Цена 合計 5 m", run("2", RAISED)),
        FEES,
        paragraph("End"),
    ]
    if extension != "rtf":  # LibreOffice does not write these there
        body.append(paragraph(old_tick_box("<w:checked/>"), " The rent ", text_box("Paid"), "is due."))
    document = word_document("".join(body), STYLES, CLAUSES, footnotes=FOOTNOTE)
    document.sections[0].header.paragraphs[0].text = "Ref 42"
    document.save(tmp_path / "a.docx")
    command = ["soffice", f"-env:UserInstallation={tmp_path.as_uri()}/profile", "--convert-to", extension]
    subprocess.run([*command, "--outdir", "out", "a.docx"], cwd=tmp_path, check=True)
    found = extracted(extension, (tmp_path / f"out/a.{extension}").read_bytes())
    assert found == extracted("docx", saved(document))
