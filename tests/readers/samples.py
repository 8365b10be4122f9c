"""Build small documents, and read them back. All text here is model-written."""

import io
import textwrap
import zipfile

from hub_release.readers.documents.blocks import add_lead_ins, mark_sections
from hub_release.readers.documents.paragraphs import read_document_text

TEXTS = [
    "The harbour cranes now run on power from the grid, and the old diesel sets were sold in the autumn.",
    "A dry summer cut the output of both our dams, so we bought more gas than the budget had allowed for.",
    "Every new depot gets panels on its roof, and the first of them has already paid back its whole cost.",
    "The canteen was rebuilt during the winter, and it now has seats for all who work on the night shift.",
]


def lines(text, x=50, y=700, size=10, width=46):
    """Lay out a text, or a list of lines, as the (x, y, size, text) that `pdf_bytes` takes."""
    wrapped = textwrap.wrap(text, width) if isinstance(text, str) else text
    return [(x, y - 1.2 * size * row, size, line) for row, line in enumerate(wrapped)]


def read_blocks(path, content):
    """Save a document, and read its blocks with their sections and lead-ins."""
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    [prose] = read_document_text(path)
    mark_sections(prose.blocks)
    add_lead_ins(prose.blocks)
    return prose.blocks


def run(text, properties=""):
    """Return the Word XML of a run of text."""
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(content, style="Normal"):
    """Return the Word XML of a paragraph, given its text or the XML of its runs."""
    runs = content if content.startswith("<") else run(content)
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{runs}</w:p>'


def word_file(body, styles="", parts=None):
    """Return a .docx file's bytes. `parts` are more files in its folder `word`, whose ids are their names."""
    standard = "http://schemas.openxmlformats.org"
    namespaces = (
        f'xmlns:w="{standard}/wordprocessingml/2006/main" xmlns:mc="{standard}/markup-compatibility/2006"'
        f' xmlns:r="{standard}/officeDocument/2006/relationships" xmlns:v="urn:schemas-microsoft-com:vml"'
        f' xmlns:wp="{standard}/drawingml/2006/wordprocessingDrawing"'
        f' xmlns:a="{standard}/drawingml/2006/main"'
    )
    styles += "".join(
        f'<w:style w:type="paragraph" w:styleId="{name}"><w:name w:val="{name}"/></w:style>'
        for name in ("Normal", "Caption", "List Bullet", "heading 1", "heading 2")
    )
    links = "".join(f'<Relationship Id="{name}" Type="part" Target="{name}"/>' for name in parts or {})
    files = (parts or {}) | {
        "document.xml": f"<w:document {namespaces}><w:body>{body}</w:body></w:document>",
        "styles.xml": f"<w:styles {namespaces}>{styles}</w:styles>",
        "_rels/document.xml.rels": f'<Relationships xmlns="{standard}/package/2006/relationships">{links}'
        "</Relationships>",
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(f"word/{name}", text)
    return content.getvalue()
