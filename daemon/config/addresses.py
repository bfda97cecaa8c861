"""Reading ZeroMQ endpoints and HTTP addresses, and telling which stay on this host."""

from textond.pipeline.host.addresses import is_loopback, split_host

HTTP_OFF = "off"


def is_local(endpoint: str) -> bool:
    """Whether only this host can reach a checked endpoint."""
    return endpoint.startswith("ipc://") or is_loopback(split_host(endpoint.removeprefix("tcp://"))[0])


def check_endpoint(endpoint: str) -> str:
    """The endpoint in a form that ZeroMQ can bind."""
    scheme, _, address = endpoint.partition("://")
    if scheme == "tcp" and address.endswith(":*"):  # any free port
        return check_endpoint(endpoint[:-1] + "0")
    if scheme == "ipc" and address and "\0" not in address:
        return endpoint
    if scheme == "tcp" and _has_port(address):
        return endpoint.replace("//localhost:", "//127.0.0.1:")  # binding resolves no host names
    raise ValueError(f"{endpoint!r} must look like tcp://127.0.0.1:7451 or ipc:///run/textond/frames")


def check_http(address: str) -> str:
    """The value of `http.listen`, if it is valid."""
    if address != HTTP_OFF and not _has_port(address):
        raise ValueError(f"{address!r} must look like 127.0.0.1:7450, or be {HTTP_OFF!r}")
    return address


def to_connect(bound: tuple[str, ...]) -> str:
    """The endpoint by which a program on this host best reaches a socket that is bound to `bound`."""
    endpoint = min(bound, key=lambda endpoint: (not endpoint.startswith("ipc://"), not is_local(endpoint)))
    for everywhere, loopback in (("*", "127.0.0.1"), ("0.0.0.0", "127.0.0.1"), ("[::]", "[::1]")):
        endpoint = endpoint.replace(f"tcp://{everywhere}:", f"tcp://{loopback}:")
    return endpoint


def _has_port(address: str) -> bool:
    try:
        return split_host(address)[1] is not None
    except ValueError:
        return False
