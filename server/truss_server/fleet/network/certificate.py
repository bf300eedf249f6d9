"""The hub's certificate: the operator's files, or one that it makes once."""

import base64
import hashlib
import ipaddress
import socket
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from truss_api.channel import PINNED_NAME
from truss_api.errors import Reason, TrussError
from truss_api.home import LineFile

# It is pinned, so an expiry would guard nothing and lock every host out.
_LIFE = timedelta(days=30 * 365)
_CLOCK_SLACK = timedelta(days=7)


@dataclass(frozen=True)
class Certificate:
    chain_file: Path
    key_file: Path
    chain: bytes
    key: bytes
    fingerprint: bytes
    # For curl's `--pinnedpubkey`.
    key_pin: str
    # The DNS names that it is for. Empty for the hub's own.
    names: tuple[str, ...]


def load(chain_file: Path, key_file: Path) -> Certificate:
    try:
        chain, key = (file.read_text(encoding="utf-8-sig").encode() for file in (chain_file, key_file))
        leaf = x509.load_pem_x509_certificates(chain)[0]
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(chain_file, key_file, password="")
    except (ValueError, ssl.SSLError) as error:
        why = f"{chain_file} and {key_file} must be a PEM certificate and its own PEM key, with no passphrase."
        raise TrussError(Reason.BAD_CERTIFICATE, why) from error
    except OSError as error:
        raise TrussError(Reason.BAD_CERTIFICATE, f"Cannot read {error.filename}: {error.strerror}.") from error
    public = leaf.public_key().public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    pin = f"sha256//{base64.b64encode(hashlib.sha256(public).digest()).decode()}"
    names = [
        name
        for each in leaf.extensions
        if isinstance(each.value, x509.SubjectAlternativeName)
        for name in each.value.get_values_for_type(x509.DNSName)
    ]
    given = () if PINNED_NAME in names else tuple(name.lower() for name in names if "*" not in name)
    return Certificate(chain_file, key_file, chain, key, leaf.fingerprint(hashes.SHA256()), pin, given)


def own(folder: Path, addresses: list[str]) -> Certificate:
    """`addresses` go into a new one, for browsers that are told to trust it."""
    chain_file, key_file = folder / "certificate.pem", folder / "key.pem"
    if not chain_file.exists():
        key = ec.generate_private_key(ec.SECP256R1())
        plain = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        LineFile(key_file).write(key.private_bytes(*plain).decode().strip())
        LineFile(chain_file).write(_sign(key, addresses).public_bytes(serialization.Encoding.PEM).decode().strip())
    return load(chain_file, key_file)


def _sign(key: ec.EllipticCurvePrivateKey, addresses: list[str]) -> x509.Certificate:
    subject, now = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Truss hub")]), datetime.now(UTC)
    names: list[x509.GeneralName] = [x509.DNSName(n) for n in (PINNED_NAME, socket.gethostname()) if n.isascii()]
    names += [x509.IPAddress(ipaddress.ip_address(address)) for address in addresses]
    return (
        x509.CertificateBuilder(
            subject, subject, key.public_key(), x509.random_serial_number(), now - _CLOCK_SLACK, now + _LIFE
        )
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
