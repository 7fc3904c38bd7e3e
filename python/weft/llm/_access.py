"""Who may use the server. A web page that a user happens to visit can reach loopback too."""

import hmac
import ipaddress
from collections.abc import Collection
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from weft.llm._requests import RequestError


def is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ipaddress.ip_address(host).is_loopback)


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


@dataclass(frozen=True)
class Access:
    listens_on: str
    api_key: str | None = None
    hosts: Collection[str] = ()
    origins: Collection[str] = ()

    def _knows_host(self, header: str) -> bool:
        """A page can point its own name at this machine (DNS rebinding), but not an address."""
        name, _, port = header.rpartition(":")
        host = (name if port.isdigit() else header).strip("[]").lower()
        is_named = host in (each.lower() for each in (self.listens_on, *self.hosts))
        is_own_address = _is_address(host) and not is_loopback(self.listens_on)
        return is_loopback(host) or is_own_address or is_named or "*" in self.hosts

    def check(self, headers: Headers) -> None:
        if not self._knows_host(host := headers.get("host", "")):
            raise RequestError(f"the host '{host}' is not allowed; see --allow-host", status=403)
        origin = headers.get("origin")
        if origin not in (None, f"http://{host}", *self.origins) and "*" not in self.origins:
            raise RequestError(
                f"the origin '{origin}' is not allowed; see --allow-origin", status=403
            )
        scheme, _, key = headers.get("authorization", "").partition(" ")
        given = key.encode("latin-1") if scheme.lower() == "bearer" else b""
        if self.api_key is not None and not hmac.compare_digest(given, self.api_key.encode()):
            raise RequestError(
                "the API key is missing or wrong", code="invalid_api_key", status=401
            )


def guarded(app: ASGIApp, access: Access) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            access.check(Headers(scope=scope))
        except RequestError as error:
            await JSONResponse(error.body, error.status)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return serve
