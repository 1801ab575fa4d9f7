"""The dashboard in Chromium, against a real server."""

import os
import pty
import re
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from driftgauge import compare
from support.postgres import free_port
from support.processes import environment, serving, wait_for
from support.service import HOURLY, KEY, hour, rows

ODD_NAME = "<img src=x> a/b&'\"\né"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed (on Debian: apt-get install chromium)")
    with sync_playwright() as playwright:
        page, errors = playwright.chromium.launch(executable_path=program, args=QUIET).new_page(), []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page
    assert errors == []


def audit(page):
    """No serious violation and no sideways scrolling: light on a desktop, and dark on a phone."""
    page.wait_for_load_state()
    for scheme, width in (("dark", 375), ("light", 1280)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        found = Axe().run(page).response["violations"]
        serious = [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")]
        assert serious == [], page.url
        assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url


def table(at, shift=0.0, seed=0):
    columns = rows(at, count=500, shift=shift, seed=seed)
    columns["paid_by"] = [label.upper() * 20 for label in columns["paid_by"]]
    return {ODD_NAME: columns.pop("x"), **columns}


def test_from_a_message_through_sign_in_to_the_column_and_a_silence(page, receiver, tmp_path):
    with serving(tmp_path) as server:
        api = server.client
        api.put("/v1/channels/on-call", json=receiver.channel()).raise_for_status()
        api.put("/v1/monitors/m", json=HOURLY | {"channels": ["on-call"], "method": "kl_normal", "delay": "1h"})
        api.put("/v1/monitors/m/reference", json=table(hour(-9), seed=9)).raise_for_status()
        for index, shift in ((0, 0), (1, 0), (3, 3)):
            api.post("/v1/monitors/m/samples", json=table(hour(index), shift, index)).raise_for_status()
        api.post("/v1/monitors/m/checks").raise_for_status()
        call = wait_for(lambda: receiver.calls)[0]

        page.goto(re.search(r'http://[^"\s\\]+/column\?[^"\s\\]+', call.body.decode())[0])
        audit(page)
        page.get_by_label("API key").fill(KEY)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text(ODD_NAME)
        expect(page.locator(".verdict")).to_contain_text("Values are higher")
        expect(page.locator(".chart canvas")).to_have_count(2)
        expect(page.locator("path.fit")).to_have_count(2)
        assert page.evaluate("document.cookie") == ""
        with page.expect_navigation():
            page.get_by_role("button", name="Apply").click()
        expect(page.get_by_role("heading", level=1)).to_have_text(ODD_NAME)
        audit(page)

        page.get_by_role("link", name="Monitors").click()
        audit(page)
        page.get_by_role("link", name="1 of 2 columns drifted").click()
        audit(page)
        page.locator(".heat").get_by_role("link", name="paid_by").click()
        expect(page.locator(".u-label").last).to_contain_text(re.compile("CARD|CASH|APP"))
        audit(page)
        page.go_back()
        page.locator(".strip").nth(1).click(position={"x": 20, "y": 10})
        expect(page.locator(".verdict")).to_contain_text("No drift")
        page.get_by_role("link", name="Full report").click()
        page.locator("summary").first.click()
        audit(page)

        page.get_by_role("link", name="Alerts", exact=True).click()
        audit(page)
        page.get_by_role("link", name="Respond").click()
        page.get_by_label("Reason").fill("<b>known</b>")
        page.get_by_role("button", name="Silence").click()
        expect(page.get_by_role("status")).to_contain_text("Silenced")
        (silence,) = api.get("/v1/silences?active=true").json()["items"]
        assert (silence["column"], silence["comment"]) == (ODD_NAME, "<b>known</b>")
        expect(page.get_by_text("Delivered").first).to_be_visible()
        audit(page)
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.get_by_text("Acknowledged by admin")).to_be_visible()
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Accept as the new normal").click()
        expect(page.get_by_role("status")).to_contain_text("new normal")
        assert api.get("/v1/alerts").json()["items"][0]["resolution"] == "reference_changed"

        page.get_by_role("link", name="Channels").click()
        page.get_by_role("button", name="Test").click()
        expect(page.get_by_role("status")).to_contain_text("The channel took the test message")
        assert "channel.test" in [message["type"] for message in receiver.messages()]
        audit(page)


def test_from_the_link_in_a_terminal_to_a_first_monitor_and_a_comparison(page, tmp_path):
    generator = np.random.default_rng(0)
    a, b, c = generator.normal(size=(3, 2000))
    files = {"Reference": tmp_path / "before.csv", "Current": tmp_path / "after.csv"}
    pl.DataFrame({"a": a, "b": a + b / 3, "c": c}).write_csv(files["Reference"])
    pl.DataFrame({"a": a, "b": generator.permutation(a + b / 3), "c": c}).write_csv(files["Current"])
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "driftgauge", "serve", "--port", str(free_port())]
    variables = environment(api_key=KEY)
    with subprocess.Popen(command, cwd=tmp_path, env=variables, stdout=terminal, stderr=subprocess.PIPE) as server:
        os.close(terminal)
        try:
            with os.fdopen(os.dup(screen)) as lines:
                link = next(line.strip() for line in lines if "token=" in line)
            next(line for line in server.stderr if b"running on" in line)
            page.goto(link)
            audit(page)
            root = page.url
            subprocess.run(["bash", "-ec", page.locator("#command").inner_text()], env=variables, check=True)
            page.get_by_label("Name").fill("pairs")
            page.get_by_label("Reference").set_input_files(files["Reference"])
            page.get_by_role("button", name="Make the monitor").click()
            expect(page.get_by_role("status")).to_contain_text("ready for samples")
            for call, body in (("samples", files["Current"].read_bytes()), ("checks", None)):
                page.request.post(
                    f"{root}v1/monitors/pairs/{call}", data=body, headers={"Authorization": f"Bearer {KEY}"}
                )
            page.reload()
            page.get_by_role("link", name="Full report").click()
            expect(page.locator(".scatter")).to_contain_text(re.compile(r"a \(up\) against b|b \(up\) against a"))
            page.goto(root)
            expect(page.get_by_role("link", name="example")).to_contain_text("1 of 1 columns drifted")

            page.get_by_role("link", name="Compare").click()
            audit(page)
            for label, path in files.items():
                page.get_by_label(re.compile(f"^{label}")).set_input_files(path)
            page.get_by_label("Method").select_option("ks")
            page.get_by_role("button", name="Compare").click()
            expect(page.locator("summary").first).to_contain_text(re.compile("rank correlation.*ks", re.DOTALL))
        finally:
            server.terminate()
            os.close(screen)

    (tmp_path / "report.html").write_text(compare(*files.values()).to_html(), encoding="utf-8")
    page.goto((tmp_path / "report.html").as_uri())
    page.locator("summary").first.click()
    audit(page)
