"""A form is split as it arrives."""

import pytest

from support.service import refusal

FORM = {"Content-Type": "multipart/form-data; boundary=edge"}
TABLE = "größe\n" + "1\n2\n" * 30


def form(**parts):
    heads = {name: f'name="{name}"' + ('; filename="a.csv"' if name == "current" else "") for name in parts}
    pieces = (
        f"--edge\r\nContent-Disposition: form-data; {heads[name]}\r\n\r\n".encode() + parts[name] for name in parts
    )
    return b"\r\n".join([*pieces, b"--edge--\r\n"])


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_each_part_keeps_its_own_bytes(api, encoding):
    body = form(reference=TABLE.encode(encoding), method=b"ks", current=(TABLE + "3\n").encode(encoding))
    check = api.ok("POST", "/v1/compare", content=body, headers=FORM)
    assert check["rows"] == {"reference": 60, "current": 61}
    assert [(column["column"], column["method"]) for column in check["columns"]] == [("größe", "ks")]


@pytest.mark.parametrize("lost", [4, 15, 30, 60])
def test_a_form_that_was_cut_short_is_refused_and_not_judged_without_its_last_option(api, lost):
    body = form(reference=TABLE.encode(), current=TABLE.encode(), method=b"wasserstein")[:-lost]
    assert "is cut off" in refusal(api.post("/v1/compare", content=body, headers=FORM))["detail"]
