"""Files and sites as the knowledge base meets them."""

import io
import zipfile

from helpers.loopback import Loopback, QuietHandler

_OFFICE = "http://schemas.openxmlformats.org"
_RELATIONS = f"{_OFFICE}/officeDocument/2006/relationships"
_WORD = f'xmlns:w="{_OFFICE}/wordprocessingml/2006/main" xmlns:m="{_OFFICE}/officeDocument/2006/math"'


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def _relations(kind, *targets):
    links = (f'<Relationship Id="r{n}" Type="{_RELATIONS}/{kind}" Target="{to}"/>' for n, to in enumerate(targets))
    return f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">{"".join(links)}</Relationships>'


def word_run(text):
    return f"<w:r><w:t>{text}</w:t></w:r>"


def word_paragraph(text, style=""):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{word_run(text)}</w:p>'


def word_file(body, header=""):
    style = '<w:style w:type="paragraph" w:styleId="Heading1"><w:name w:val="heading 1"/></w:style>'
    return zipped(
        {
            "word/document.xml": f"<w:document {_WORD}><w:body>{body}</w:body></w:document>",
            "word/styles.xml": f"<w:styles {_WORD}>{style}</w:styles>",
            "word/header1.xml": f"<w:hdr {_WORD}>{word_paragraph(header)}</w:hdr>",
        }
    )


def docx(heading, paragraph, row):
    cells = "".join(f"<w:tc>{word_paragraph(cell)}</w:tc>" for cell in row)
    return word_file(
        f"{word_paragraph(heading, 'Heading1')}{word_paragraph(paragraph)}<w:tbl><w:tr>{cells}</w:tr></w:tbl>"
    )


def xlsx(*sheets, merged=()):
    """Each sheet is a list of rows. All but the first are hidden."""
    space = f'xmlns="{_OFFICE}/spreadsheetml/2006/main" xmlns:r="{_RELATIONS}"'
    files, names = {}, ""
    for index, rows in enumerate(sheets):
        data = ""
        for number, row in enumerate(rows, 1):
            cells = [(f"{chr(65 + column)}{number}", text) for column, text in enumerate(row) if text]
            written = "".join(f'<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>' for place, text in cells)
            data += f'<row r="{number}">{written}</row>'
        merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
        files[f"xl/worksheets/{index}.xml"] = (
            f"<worksheet {space}><sheetData>{data}</sheetData><mergeCells>{merges}</mergeCells></worksheet>"
        )
        names += f'<sheet name="S{index}" state="{"hidden" if index else "visible"}" r:id="r{index}"/>'
    files["xl/_rels/workbook.xml.rels"] = _relations("worksheet", *(name[3:] for name in files))
    return zipped(files | {"xl/workbook.xml": f"<workbook {space}><sheets>{names}</sheets></workbook>"})


def pptx(*texts):
    """One slide for each. All but the first are hidden."""
    space = (
        f'xmlns:p="{_OFFICE}/presentationml/2006/main" xmlns:a="{_OFFICE}/drawingml/2006/main" xmlns:r="{_RELATIONS}"'
    )
    files, listed = {}, ""
    for index, text in enumerate(texts):
        shape = f"<p:sp><p:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>"
        files[f"ppt/slides/slide{index}.xml"] = (
            f'<p:sld {space} show="{int(not index)}"><p:cSld><p:spTree>{shape}</p:spTree></p:cSld></p:sld>'
        )
        listed += f'<p:sldId id="{256 + index}" r:id="r{index}"/>'
    files["ppt/_rels/presentation.xml.rels"] = _relations("slide", *(name[4:] for name in files))
    files["ppt/presentation.xml"] = f"<p:presentation {space}><p:sldIdLst>{listed}</p:sldIdLst></p:presentation>"
    return zipped(files)


def epub(title, html):
    package = f"""<package xmlns="http://www.idpf.org/2007/opf" xmlns:dc="http://purl.org/dc/elements/1.1/">
        <metadata><dc:title>{title}</dc:title></metadata><spine><itemref idref="a"/></spine>
        <manifest><item id="a" href="a.xhtml" media-type="application/xhtml+xml"/></manifest></package>"""
    container = '<container><rootfiles><rootfile full-path="book.opf"/></rootfiles></container>'
    files = {"mimetype": "application/epub+zip", "META-INF/container.xml": container, "book.opf": package}
    return zipped(files | {"a.xhtml": f'<html xmlns="http://www.w3.org/1999/xhtml"><body>{html}</body></html>'})


SCANNED_PAGE = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"


def pdf_page(*rows):
    """A row is a line of text, or a table's cells."""
    drawn = []
    for number, row in enumerate(rows):
        for column, cell in enumerate([row] if isinstance(row, str) else row):
            x, y = 50 + 130 * column, 700 - 24 * number
            drawn.append(f"BT /F 12 Tf {x + 4} {y + 7} Td ({cell}) Tj ET")
            drawn += [] if isinstance(row, str) else [f"{x} {y} 130 24 re S"]
    return "\n".join(drawn)


def pdf(*lines):
    """One page, whose first line has a bookmark."""
    return pdf_of_pages(pdf_page(*lines), bookmark="".join(lines[:1]))


def pdf_of_pages(*pages, bookmark=""):
    kids = " ".join(f"{6 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R /Outlines 4 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        "<< /Type /Outlines /First 5 0 R /Last 5 0 R /Count 1 >>",
        f"<< /Title ({bookmark}) /Parent 4 0 R /Dest [6 0 R /Fit] >>",
    ]
    for page in pages:
        parts = f"/Contents {len(objects) + 2} 0 R /Resources << /Font << /F 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] {parts} >>")
        objects.append(f"<< /Length {len(page)} >>\nstream\n{page}\nendstream")
    size = len(objects) + 1
    body, table = "%PDF-1.4\n", f"xref\n0 {size}\n0000000000 65535 f \n"
    for number, definition in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{definition}\nendobj\n"
    return f"{body}{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF".encode()


class Website(Loopback):
    """Each of `pages` is HTML, or a status with headers."""

    def __init__(self):
        super().__init__(_Handler)
        self.pages, self.asked, self.sent = {}, [], []

    def sitemap(self, kind, *places):
        urls = [place if "://" in place else self.url + place for place in places]
        return f"<{kind}>{''.join(f'<url><loc>{url}</loc></url>' for url in urls)}</{kind}>"


class _Handler(QuietHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path, (404, {}))
        status, headers = page if isinstance(page, tuple) else (200, {"Content-Type": "text/html; charset=utf-8"})
        if isinstance(page, str):
            headers["ETag"] = f'"{hash(page)}"'
            if self.headers["If-None-Match"] == headers["ETag"]:
                page = status, headers = 304, {}
            else:
                self.server.sent.append(self.path)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if isinstance(page, tuple) else page.encode())
