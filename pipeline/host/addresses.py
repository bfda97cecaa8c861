"""Reading HOST:PORT, and telling which hosts are this one."""

import ipaddress
from urllib.parse import urlsplit


def split_host(address: str) -> tuple[str, int | None]:
    """The host and port of HOST[:PORT]. An IPv6 host is written in brackets."""
    parts = urlsplit("//" + address)
    if parts.netloc != address or "@" in address or not parts.hostname:
        raise ValueError(f"{address!r} is not HOST:PORT")
    return parts.hostname, parts.port


def is_loopback(host: str) -> bool:
    """Whether a host name or an IP address means this host alone."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
