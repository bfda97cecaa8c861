"""Keeping a page to this host, and other web sites out of it."""

from starlette.requests import Request

from textond.pipeline.host import addresses

SAFETY_HEADERS = [
    ("Cache-Control", "no-store"),
    ("Content-Security-Policy", "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'self'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
]
_FORWARDING_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")


def is_from_this_host(request: Request) -> bool:
    """Whether a request came over loopback, for a loopback name, and through no proxy."""
    # The Host header stops a web site whose name has been pointed at 127.0.0.1.
    try:
        named, _ = addresses.split_host(request.headers.get("Host", ""))
    except ValueError:
        return False
    if request.client is None or any(name in request.headers for name in _FORWARDING_HEADERS):
        return False
    return addresses.is_loopback(request.client.host) and addresses.is_loopback(named)
