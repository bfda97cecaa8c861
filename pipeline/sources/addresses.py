"""Cameras' addresses: where the login goes, and what may be shown of them."""

import hashlib
import re
from pathlib import Path
from urllib.parse import quote, urlsplit

from textond.pipeline.errors import InputError

# Some recorders want the login as parameters, in the query or in the path.
_LOGIN_PARAMETER = re.compile(
    r"(?:user|login|pas|pwd?|token|key|auth|secret)[a-z]*=(?:(?!_[a-z]+=)[^&;/])*", re.I
)


def is_live(source: str) -> bool:
    """Whether a source is a stream or a device, and not files."""
    return "://" in source or source.startswith("/dev/") or (source.isdecimal() and not Path(source).exists())


def public_name(source: str) -> str:
    """What logs may call a source: of a URL only the host, as every other part can hold a password."""
    if "://" not in source:
        return source
    host = re.fullmatch(r"\w+://(?:[^/?#]*@)?([\w.-]+|\[[\w:]+\])(:\d{1,5})?([/?][^@]*)?", source)
    return host[1] if host else "the stream"


def with_login(source: str, username: str | None, password: str | None) -> str:
    """A stream's URL with the login in its usual place, or wherever {username} and {password} stand."""
    if "://" not in source:
        return source
    scheme, _, rest = source.partition("://")
    user, secret = quote(username or "", safe=""), quote(password or "", safe="")
    if "{password}" in rest:
        return f"{scheme.lower()}://" + rest.replace("{username}", user).replace("{password}", secret)
    try:
        named_user = urlsplit(source).username
    except ValueError:
        raise InputError("the stream's address is not a valid URL") from None
    if username or password:
        rest = f"{user or named_user or ''}:{secret}@" + re.sub(r"^[^/?#]*@", "", rest)
    return f"{scheme.lower()}://{rest}"


def default_camera_name(source: str) -> str:
    """A file's stem, or a stream's host and a tag that tells it from that host's other channels."""
    if "://" not in source:
        return Path(source).resolve().stem
    place = _LOGIN_PARAMETER.sub("", re.sub(r"^\w+://(?:[^/?#]*@)?", "", source)).rstrip("/")
    if place == (host := public_name(source)):
        return host
    # Short and slow to compute, since what is left of the address may still hold a secret.
    tag = hashlib.scrypt(place.encode(errors="replace"), salt=b"textond", n=1 << 14, r=8, p=1, dklen=3)
    return f"{host}-{tag.hex()}"
