"""Certificates and tokens for a daemon that is locked down."""

import subprocess
from secrets import token_hex

ROLES = ("reader", "job", "operator")


class Secrets:
    """A CA, a daemon's and a client's certificate, and a token named after each role."""

    def __init__(self, folder, names=("DNS:localhost", "IP:127.0.0.1")):
        self.folder = folder
        folder.mkdir()
        self.ca, self._ca_key = self._issue("ca")
        self.cert, self.key = self.issue("daemon", *names)
        self.client_cert, self.client_key = self.issue("client", "DNS:client")
        self.tokens_file = folder / "tokens"
        self._tokens = {}
        for role in ROLES:
            self.add(role, role)
        self.flags = [
            f"--tls_cert={self.cert}",
            f"--tls_key={self.key}",
            f"--tokens_file={self.tokens_file}",
        ]

    def issue(self, name, *subjects):
        """Returns the paths of a certificate that the CA has signed, and of its key."""
        return self._issue(
            name,
            *("-CA", self.ca, "-CAkey", self._ca_key),
            *("-addext", "basicConstraints=CA:FALSE"),
            *("-addext", f"subjectAltName={','.join(subjects)}"),
        )

    def add(self, name, role, limits=""):
        self._tokens[name] = token_hex(32)
        with self.tokens_file.open("a") as file:
            print(name, role, self._tokens[name], limits, file=file)
        return self._tokens[name]

    def token(self, name):
        return self._tokens[name]

    def env(self, name):
        return {"HEADRACE_CA": str(self.ca), "HEADRACE_TOKEN": self.token(name)}

    def _issue(self, name, *options):
        cert, key = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2"
        command = [*request.split(), "-subj", f"/CN={name}", "-out", cert, "-keyout", key, *options]
        subprocess.run(command, check=True, capture_output=True)
        return cert, key
