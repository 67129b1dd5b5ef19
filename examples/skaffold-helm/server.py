"""Answers every request with a greeting."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"Hello\n")


if __name__ == "__main__":
    ThreadingHTTPServer(("", 8080), Handler).serve_forever()
