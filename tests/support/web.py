"""A daemon's HTTP side, as a client sees it."""

import http.client
import json
import re
import socket
import ssl
from contextlib import closing


class Web:
    """For a Daemon that was given --http_listen. It is reached on loopback wherever it listens."""

    def __init__(self, daemon, secrets=None, certificate=None):
        self.daemon = daemon
        self.port = int(re.findall(r"Serving https?://.*:(\d+)", daemon.log.read_text())[-1])
        self.tls = secrets and ssl.create_default_context(cafile=secrets.ca)
        if certificate:
            self.tls.load_cert_chain(*certificate)

    def connect(self, **options):
        plain = socket.create_connection(("127.0.0.1", self.port), timeout=20, **options)
        return self.tls.wrap_socket(plain, server_hostname="127.0.0.1") if self.tls else plain

    def request(self, path, method="GET", token=None, body=None, **headers):
        """Returns the response, with its `body`."""
        if token:
            headers["Authorization"] = f"Bearer {token}"
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.sock = self.connect()
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.body = response.read()
            return response

    def status(self, path, **options):
        return self.request(path, **options).status

    def text(self, path, **options):
        response = self.request(path, **options)
        assert response.status == 200, response.body
        return response.body.decode()

    def json(self, path, **options):
        return json.loads(self.text(f"/api/v1/{path}", **options))

    def metrics(self, **options):
        """By series as they are written, such as 'headrace_channel_epoch{channel="c"}'."""
        lines = self.text("/metrics", **options).splitlines()
        samples = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
        assert len(dict(samples)) == len(samples)
        return {series: float(value) for series, value in samples}
