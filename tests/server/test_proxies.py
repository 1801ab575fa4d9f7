"""Proxies in front of the server, and between it and the world."""

import re
import select
import socket
import threading
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer

import httpx2
import pytest
import yaml

import driftgauge
from support.daemons import nginx
from support.postgres import free_port
from support.processes import FORKED, serving
from support.service import KEY, rows


@pytest.mark.parametrize("path", ["/ops/drift", "/monitors"])
def test_everything_works_under_a_path_behind_nginx(tmp_path, path):
    port = free_port()
    public = f"http://127.0.0.1:{port}{path}"
    with (
        serving(tmp_path, program=FORKED, public_url=public) as server,
        nginx(port, path, server.url),
        httpx2.Client(base_url=public, follow_redirects=True, trust_env=False) as browser,
        driftgauge.Client(public, KEY) as client,
    ):
        assert client.put_reference("m", rows()).rows == 200
        assert browser.get("/openapi.json").json()["servers"] == [{"url": path}]
        assert str(browser.get("/docs/").url) == f"{public}/docs"
        listed = browser.get("/v1/monitors/?limit=1", headers={"Authorization": f"Bearer {KEY}"})
        assert (str(listed.url), len(listed.json()["items"])) == (f"{public}/v1/monitors?limit=1", 1)
        assert browser.get("/monitors/m").url.path == f"{path}/sign-in"
        origin = {"Origin": f"http://127.0.0.1:{port}"}
        assert browser.post("/sign-in", data={"key": KEY}, headers=origin).url.path == f"{path}/"
        for page in ("/docs", "/", "/monitors/m"):
            links = set(re.findall(r"""(?:href=|src=|url: )["'](/[^"'#]*)""", browser.get(page).text))
            assert len(links) >= 4
            for link in links:
                assert browser.get(f"http://127.0.0.1:{port}{link.replace('&amp;', '&')}").is_success, link


class _Socks5(StreamRequestHandler):
    """Joins every caller to the port that it asks for, on this machine."""

    rbufsize = 0

    def handle(self):
        read = self.rfile.read
        read(read(2)[1])
        self.wfile.write(b"\5\0")
        host = socket.inet_ntoa(read(4)) if read(4)[3] == 1 else read(read(1)[0]).decode()
        self.server.hosts.append(host)
        with socket.create_connection(("127.0.0.1", int.from_bytes(read(2)))) as target:
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            other = {target: self.request, self.request: target}
            while data := (source := select.select(other, [], [])[0][0]).recv(2**16):
                other[source].sendall(data)


@pytest.fixture
def socks(server, monkeypatch):
    with ThreadingTCPServer(("127.0.0.1", 0), _Socks5) as proxy:
        proxy.hosts, proxy.daemon_threads = [], True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.upper(), raising=False)
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.server_address[1]}")
        yield proxy
        proxy.shutdown()


def test_the_client_goes_through_a_socks_proxy(socks, server):
    with driftgauge.Client(f"http://driftgauge.test:{server.port}", KEY, retries=0) as client:
        assert client.methods()
    assert socks.hosts == ["driftgauge.test"]


def test_channels_go_through_a_socks_proxy(socks, sqlite_api, receiver):
    for channel in (receiver.channel(), {"type": "apprise", "url": receiver.url.replace("http", "json")}):
        sqlite_api.ok("PUT", "/v1/channels/c", json=channel)
        assert sqlite_api.ok("POST", "/v1/channels/c/test")["ok"]
    assert (len(receiver.calls), socks.hosts) == (2, ["127.0.0.1"] * 2)


def test_compose_hands_the_server_every_setting_in_the_env_file():
    service = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())["services"]["driftgauge"]
    assert service["env_file"] == [{"path": ".env", "required": False}]
    # `environment` wins over the file, so it may fix only what the volume fixes.
    fixed = [name for name, value in service["environment"].items() if not value.startswith("${")]
    assert fixed == ["DRIFTGAUGE_DATA_DIR"]
