"""A stand-in for CDS XMatch on the loopback interface, after the service's API documentation."""

import io
import threading
from contextlib import contextmanager
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import Table, hstack

COMPULSORY = ("request", "cat1", "cat2", "distMaxArcsec", "RESPONSEFORMAT", "colRA1", "colDec1")
ERROR = """<?xml version="1.0" encoding="UTF-8"?>
<VOTABLE version="1.2" xmlns="http://www.ivoa.net/xml/VOTable/v1.2"><RESOURCE type="results">
<INFO name="QUERY_STATUS" value="ERROR">Message: {}</INFO></RESOURCE></VOTABLE>"""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        form = {
            part.get_param("name", header="content-disposition"): part.get_payload()
            for part in message_from_bytes(head + body).get_payload()
        }
        self.server.requests.append(form)
        if self.server.reply == "silence":
            self.server.closing.wait()
            return
        status, content = self.server.reply or self.answer(form)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(content.encode())

    def answer(self, form):
        if absent := [name for name in COMPULSORY if name not in form]:
            return 400, ERROR.format(f"Missing parameter {absent[0]}.")
        if form["cat2"] not in self.server.tables:
            return 400, ERROR.format(f"Table {form['cat2']} not in the service.")
        sent, theirs = Table.read(form["cat1"], format="csv"), self.server.tables[form["cat2"]]
        ours = SkyCoord(sent[form["colRA1"]], sent[form["colDec1"]], unit="deg")
        others = SkyCoord(theirs["ra"], theirs["dec"], unit="deg")
        apart = ours[:, None].separation(others).arcsec
        near = apart <= float(form["distMaxArcsec"])
        if form.get("selection") == "best":
            near &= apart == apart.min(axis=1, keepdims=True)
        left, right = np.nonzero(near)
        result = io.BytesIO()
        pairs = hstack([Table({"angDist": apart[near]}), sent[left], theirs[right]])
        pairs.write(result, format="votable")
        return 200, result.getvalue().decode()

    def log_message(self, *args):
        pass


@contextmanager
def xmatch_service(monkeypatch, tables):
    """Serve Astropy `tables` by name. Set `reply` to a status and a body, or to "silence"."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.tables, server.requests, server.reply = tables, [], None
        server.closing = threading.Event()
        url = f"http://127.0.0.1:{server.server_port}/xmatch/api/v1/sync"
        monkeypatch.setenv("ODDLIGHT_XMATCH_URL", url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
