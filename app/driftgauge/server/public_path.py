"""Serving under the path of the public URL, which a proxy in front takes off."""

from urllib.parse import unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# The routes that write their own address into their answer, from the ASGI root path.
_SELF_LINKING = ("/docs", "/openapi.json")


class PublicPath:
    """The dashboard writes the path into its own links. This does it for what the framework writes."""

    def __init__(self, app: ASGIApp, public_url: str) -> None:
        self._app, self._root = app, urlsplit(public_url).path.rstrip("/")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_root(message: Message) -> None:
            # The redirect that drops a last slash names the host and scheme that the proxy used.
            if message["type"] == "http.response.start" and message["status"] == 307:
                headers = MutableHeaders(scope=message)
                target = urlsplit(headers["location"])
                headers["location"] = f"{self._root}{target.path}?{target.query}".removesuffix("?")
            await send(message)

        if scope.get("path") in _SELF_LINKING:
            root = unquote(self._root)
            scope = {**scope, "root_path": root, "path": root + scope["path"]}
        await self._app(scope, receive, send_with_root)
