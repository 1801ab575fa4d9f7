"""Real receivers on loopback: a webhook that verifies signatures, and a mail server."""

import email
import email.policy
import json
import threading
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from aiosmtpd.controller import Controller
from standardwebhooks import Webhook, WebhookVerificationError

from support.postgres import free_port

SECRET = "whsec_c2lnbmluZy1zZWNyZXQtZm9yLXRoZS10ZXN0cw=="
REPLY_BODY = b"private words of the receiver"


class Call(NamedTuple):
    path: str
    headers: dict
    body: bytes
    answer: object
    verified: bool

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """Gives each call the next of `answers`, and then `usual`: a status, "hang" or "drip"."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls, self.answers, self.usual, self.secret = [], deque(), 200, SECRET
        self.reply_headers, self.reply_body = {}, REPLY_BODY
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def channel(self, **options):
        return {"type": "webhook", "url": f"{self.url}/hook", "secret": SECRET, **options}

    def messages(self):
        """What was accepted. The standardwebhooks package must have verified each when it came."""
        accepted = [call for call in self.calls if call.answer == 200]
        assert all(call.verified for call in accepted), "a signature is wrong"
        return [call.json for call in accepted]

    def verifies(self, body, headers):
        with suppress(WebhookVerificationError):
            return bool(Webhook(self.secret).verify(body, headers))
        return False

    def news(self):
        return [[(alert["column"], alert["change"]) for alert in one["data"]["alerts"]] for one in self.messages()]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver, length = self.server, int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            return  # The sender was killed.
        answer = receiver.answers.popleft() if receiver.answers else receiver.usual
        answer = answer() if callable(answer) else answer
        headers = {name.lower(): value for name, value in self.headers.items()}
        receiver.calls.append(Call(self.path, headers, body, answer, receiver.verifies(body, headers)))
        with suppress(OSError):
            self._answer(receiver, answer)

    do_GET = do_POST

    def _answer(self, receiver, answer):
        if answer == "hang":
            receiver.closing.wait()
        elif answer == "drip":
            self.wfile.write(b"HTTP/1.1 ")
            while not receiver.closing.wait(0.05):
                self.wfile.write(b"z")
        else:
            self.send_response_only(answer)
            headers = {"Location": f"{receiver.url}/elsewhere", "Content-Length": len(receiver.reply_body)}
            for name, value in (headers | receiver.reply_headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(receiver.reply_body)

    def log_message(self, *_):
        pass


class MailServer:
    def __init__(self):
        self.mails, self.answer = [], "250 OK"
        self.recipients, self.refusals = [], {}
        self._controller = Controller(self, hostname="127.0.0.1", port=free_port(), server_hostname="localhost")
        self.url = f"mailto://127.0.0.1:{self._controller.port}?from=drift@example.com&to=on-call@example.com"

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, _server, _session, envelope):
        if self.answer.startswith("250"):
            self.recipients += envelope.rcpt_tos
            self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return self.answer
