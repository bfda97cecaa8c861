"""Who may see the live page. It shows what the cameras see, so without a password it is for this host."""

import base64
import contextlib
import hmac
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from textond.pipeline.web.access import is_from_this_host


def refusal(request: Request, password: str | None) -> Response | None:
    """The answer to a request that may not see the page, or None if it may."""
    if password is None:
        if is_from_this_host(request):
            return None
        reason = "The live page answers on loopback only, unless http.password is set in the config.\n"
        return PlainTextResponse(reason, HTTPStatus.FORBIDDEN)
    with contextlib.suppress(ValueError):
        offered = base64.b64decode(request.headers.get("Authorization", "").partition(" ")[2])
        if hmac.compare_digest(offered.partition(b":")[2], password.encode()):
            return None
    # A challenge would hold the page's own requests behind a dialog, so that it could not say what is wrong.
    is_script = "X-Requested-With" in request.headers
    challenge = {} if is_script else {"WWW-Authenticate": 'Basic realm="textond", charset="UTF-8"'}
    return PlainTextResponse("A password is needed.\n", HTTPStatus.UNAUTHORIZED, challenge)
