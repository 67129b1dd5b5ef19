"""Files and sites as the knowledge base meets them."""

import io
import zipfile

from helpers.loopback import Loopback, QuietHandler

_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def docx(heading, paragraph, row):
    def run(text, style=""):
        return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'

    cells = "".join(f"<w:tc>{run(cell)}</w:tc>" for cell in row)
    body = f"{run(heading, 'Heading1')}{run(paragraph)}<w:tbl><w:tr>{cells}</w:tr></w:tbl>"
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", f'<w:document xmlns:w="{_WORD}"><w:body>{body}</w:body></w:document>')
    return data.getvalue()


def pdf(*lines):
    """One page, whose first line has a bookmark."""
    text = "BT /F 12 Tf 14 TL 50 700 Td " + " ".join(f"({line}) '" for line in lines) + " ET"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R /Outlines 6 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents 4 0 R /Resources << /Font << /F 5 0 R >> >> >>",
        f"<< /Length {len(text)} >>\nstream\n{text}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        "<< /Type /Outlines /First 7 0 R /Last 7 0 R /Count 1 >>",
        f"<< /Title ({''.join(lines[:1])}) /Parent 6 0 R /Dest [3 0 R /Fit] >>",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 8\n0000000000 65535 f \n"
    for number, definition in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{definition}\nendobj\n"
    return f"{body}{table}trailer\n<< /Size 8 /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF".encode()


class Website(Loopback):
    """Each of `pages` is HTML, or a status with headers."""

    def __init__(self):
        super().__init__(_Handler)
        self.pages, self.asked = {}, []

    def sitemap(self, kind, *places):
        urls = [place if "://" in place else self.url + place for place in places]
        return f"<{kind}>{''.join(f'<url><loc>{url}</loc></url>' for url in urls)}</{kind}>"


class _Handler(QuietHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path, (404, {}))
        status, headers = page if isinstance(page, tuple) else (200, {"Content-Type": "text/html; charset=utf-8"})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if isinstance(page, tuple) else page.encode())
