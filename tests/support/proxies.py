"""A company's network, on loopback: a proxy that alone knows the way to a server, whose authority is its own."""

import contextlib
import itertools
import socket
import socketserver
import ssl
import threading
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOST = "models.invalid"
URL = f"https://{HOST}"


class CompanyProxy(socketserver.ThreadingTCPServer):
    """Speaks CONNECT and SOCKS5. It ends every tunnel itself, as HOST, and passes what is inside to a local port."""

    daemon_threads = True

    def __init__(self, folder, port):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.address, self.upstream = f"127.0.0.1:{self.server_address[1]}", ("127.0.0.1", port)
        # The protocol and the host of each tunnel.
        self.tunnels = []
        self.authority, key = folder / "authority.pem", folder / "key.pem"
        _write_certificate(self.authority, key)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.authority, key)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exc):
        self.shutdown()
        self.server_close()


class _Tunnel(socketserver.BaseRequestHandler):
    def handle(self):
        client, opening = self.request, self.request.recv(4096)
        if opening.startswith(b"\5"):
            client.sendall(b"\5\0")
            self.server.tunnels.append(("socks", client.recv(4096)[5:-2].decode()))
            client.sendall(b"\5\0\0\1" + bytes(6))
        else:
            self.server.tunnels.append(("http", opening.split()[1].decode().rpartition(":")[0]))
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        with (
            contextlib.suppress(OSError),
            self.server.tls.wrap_socket(client, server_side=True) as inside,
            socket.create_connection(self.server.upstream) as upstream,
        ):
            _relay(inside, upstream)


def _relay(inside, upstream):
    """One request, and then its response."""
    with inside.makefile("rb") as request:
        head = b"".join(itertools.takewhile(bytes.strip, request))
        length = int(head.lower().partition(b"content-length:")[2].partition(b"\r")[0] or 0)
        upstream.sendall(head + b"\r\n" + request.read(length))
    while data := upstream.recv(65536):
        inside.sendall(data)


def _write_certificate(path, key_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={HOST}")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    path.write_bytes(certificate.public_bytes(pem))
    key_path.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
