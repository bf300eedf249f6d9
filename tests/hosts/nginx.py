"""A real nginx, configured as the manual says, and certificates for it."""

import contextlib
import grp
import os
import socket
import ssl
import subprocess

from tests.support import pinned
from tests.support.waiting import wait_for


def openssl(folder, command):
    subprocess.run([pinned.tool("openssl"), *command.split()], cwd=folder, check=True, capture_output=True)


def issue(folder, address):
    """A certificate for that address from the folder's authority, which is made if there is none."""
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    if not (folder / "ca.pem").exists():
        openssl(folder, f"{new} -subj /CN=authority -keyout ca.key -out ca.pem")
    extensions = f"-addext subjectAltName=IP:{address} -addext basicConstraints=CA:FALSE"
    openssl(folder, f"{new} -subj /CN=hub -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key {extensions}")
    return ssl.create_default_context(cafile=folder / "ca.pem")


@contextlib.contextmanager
def nginx(stack, folder, port, *pages):
    """Serves each page's configuration at that port, with the certificate in `folder` and `.test` for `.com`."""
    servers = "".join(page.read_text().partition("```nginx")[2].partition("```")[0] for page in pages)
    for old, new in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/truss": str(folder),
        "example.com": "example.test",
        "127.0.0.1:4040;": f"{stack.home.web_url.read().removeprefix('http://')};",
        "127.0.0.1:4041;": f"{stack.home.grpc_address.read()};",
        "127.0.0.1:4043;": f"127.0.0.1:{stack.home.preview_port.read()};",
    }.items():
        servers = servers.replace(old, new)
    folders = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    settings = (
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; {folders} {servers} }}"
    )
    user = f"user root {grp.getgrgid(0).gr_name};" if os.geteuid() == 0 else ""
    (folder / "nginx.conf").write_text(user + settings)
    with subprocess.Popen([pinned.program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            wait_for(lambda: _listens(port), "nginx to listen")
            yield
        finally:
            process.terminate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
