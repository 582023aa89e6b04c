"""Office files with the markup that Word and LibreOffice write, and their text."""

import io
import zipfile

import docx
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from PIL import Image

from spanmill.jobs.inputs.documents.document import DocumentFile
from spanmill.jobs.inputs.documents.extract import extract

RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_WORD_NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:w14="http://schemas.microsoft.com/office/word/2010/wordml" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" '
    f'xmlns:v="urn:schemas-microsoft-com:vml" xmlns:r="{RELATIONSHIPS}"'
)
_OPEN_NAMESPACES = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for prefix, name in {
        **{name: name for name in ("office", "text", "style", "table", "form", "manifest")},
        "draw": "drawing",
        "fo": "xsl-fo-compatible",
        "svg": "svg-compatible",
    }.items()
)


def extracted(extension, content, encoding=None, max_chars=100_000):
    content = content.encode() if isinstance(content, str) else content
    return extract(DocumentFile(content, extension, encoding, max_chars, ocr="off"))


def saved(document):
    content = io.BytesIO()
    document.save(content)
    return content.getvalue()


def picture(size=200):
    content = io.BytesIO()
    Image.new("L", (size, size), 255).save(content, "PNG")
    return io.BytesIO(content.getvalue())


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*parts, properties=""):
    runs = "".join(part if part.startswith("<") else run(part) for part in parts)
    return f"<w:p><w:pPr>{properties}</w:pPr>{runs}</w:p>"


def word_document(body, styles="", numbering="", **parts):
    """`parts` are further ones, such as footnotes, each linked under its own name."""
    document = docx.Document()
    for holder, place, markup in (
        (document.element.body, 0, body),
        (document.styles.element, 2, styles),
        (document.part.numbering_part.element, 0, numbering),
    ):
        holder[place:place] = list(parse_xml(f"<all {_WORD_NAMESPACES}>{markup}</all>"))
    for name, content in parts.items():
        if isinstance(content, str):
            content = f"<w:{name} {_WORD_NAMESPACES}>{content}</w:{name}>".encode()
        kind = f"application/vnd.openxmlformats-officedocument.wordprocessingml.{name}+xml"
        part = Part(PackURI(f"/word/{name}.xml"), kind, content, document.part.package)
        document.part.rels.add_relationship(f"{RELATIONSHIPS}/{name}", part, name)
    return document


def open_document(body, styles="", pages="", manifest=""):
    content = io.BytesIO()
    members = {
        "content.xml": (
            "office:document-content",
            f"<office:body><office:text>{body}</office:text></office:body>",
        ),
        "styles.xml": (
            "office:document-styles",
            f"<office:styles>{styles}</office:styles><office:master-styles>{pages}</office:master-styles>",
        ),
        "META-INF/manifest.xml": ("manifest:manifest", manifest),
    }
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.text")
        for name, (root, markup) in members.items():
            archive.writestr(name, f"<{root} {_OPEN_NAMESPACES}>{markup}</{root}>")
    return content.getvalue()
