"""gcs_front.py PORT BEHIND: forwards to fake-gcs-server, which lacks parts of Google's XML API.

delta-rs needs its uploads, and its listings from a name on.
An upload's condition is passed on, so the server decides each race.
"""

import contextlib
import http.client
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

BUCKET = "bucket"


def listed_after(listing, name):
    entry = rb"(?s)<Contents>.*?<Key>(.*?)</Key>.*?</Contents>"
    return re.sub(entry, lambda found: found[0] if found[1] > name else b"", listing)


class XmlApi(BaseHTTPRequestHandler):
    def forward(self):
        method, path = self.command, self.path
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if method == "PUT" and path.startswith(f"/{BUCKET}/"):
            method, name = "POST", path.removeprefix(f"/{BUCKET}/")
            path = f"/upload/storage/v1/b/{BUCKET}/o?uploadType=multipart&name={name}"
            if generation := self.headers["x-goog-if-generation-match"]:
                path += f"&ifGenerationMatch={generation}"
            parts = b"--=\r\n\r\n{}\r\n--=\r\n\r\n" + body + b"\r\n--=--"
            headers, body = {"Content-Type": 'multipart/related; boundary="="'}, parts
        else:
            headers = dict(self.headers)
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", int(sys.argv[2]))) as to:
            to.request(method, path, body, headers)
            answer = to.getresponse()
            content, dropped = answer.read(), {"Transfer-Encoding"}
            for after in parse_qs(urlsplit(path).query).get("start-after", ()):
                content, dropped = (
                    listed_after(content, after.encode()),
                    {*dropped, "Content-Length"},
                )
            self.send_response(answer.status)
            for name, text in ({"Etag": '"0"'} | dict(answer.getheaders())).items():
                if name not in dropped:
                    self.send_header(name, text)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), XmlApi).serve_forever()
