"""Which certificates a camera may show: those that the system trusts, or those of its `ca_file`."""

import socket
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from textond.pipeline.errors import InputError

_DEFAULT_PORTS = {"https": 443, "rtsps": 322}


def uses_tls(url: str) -> bool:
    """Whether a stream's address is an encrypted one."""
    return url.partition("://")[0] in _DEFAULT_PORTS


def load_context(ca_file: Path | None) -> ssl.SSLContext:
    """A context that trusts `ca_file` alone, or the system's authorities without one."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(f"{ca_file}: not a readable PEM certificate: {error.strerror}") from None
    if ca_file:  # cameras' certificates seldom pass the checks of form that Python 3.13 turned on
        context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def establish_trust(url: str, ca_file: Path | None, timeout: float) -> tuple[ssl.SSLContext, dict[str, str]]:
    """Check a camera's certificate. Returns a context and FFmpeg's options, which check it the same way.

    A camera's own certificate seldom names the address at which it is reached. If that very
    certificate is in `ca_file`, it alone is trusted, under any name. Raises OSError.
    """
    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or _DEFAULT_PORTS[parts.scheme]
    context = load_context(ca_file)
    if ca_file:
        shown = ssl.get_server_certificate((host, port), timeout=timeout)
        if "".join(shown.split()) in "".join(ca_file.read_text(errors="replace").split()):
            flags, context = context.verify_flags, ssl.create_default_context(cadata=shown)
            context.verify_flags, context.check_hostname = flags, False
    with (
        socket.create_connection((host, port), timeout) as plain,
        context.wrap_socket(plain, server_hostname=host) as secure,
    ):
        certificate: dict[str, Any] = secure.getpeercert() or {}

    options = {"tls_verify": "1"}
    # FFmpeg's wheels do not know where this system keeps its authorities.
    if authorities := ca_file or ssl.get_default_verify_paths().cafile:
        options["ca_file"] = str(authorities)
    if not context.check_hostname:
        names = [name for _, name in certificate.get("subjectAltName", ())]
        names += [name for part in certificate["subject"] for key, name in part if key == "commonName"]
        options["verifyhost"] = names[0] if names else host
    return context, options
