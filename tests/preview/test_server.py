"""Who gets an answer, and what a bad request gets."""

import re
from urllib.parse import urlsplit

import psutil
import pytest
from previewing import act, ask, fetch, write_photo

from degrain.errors import InputError
from degrain.preview.command import Options
from degrain.preview.routes import PAGE
from degrain.preview.server import serve
from degrain.preview.session import Session


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    write_photo(folder / "private.png")
    return write_photo(folder / "photo.png")


@pytest.fixture(scope="module")
def addresses(photo):
    with serve(Session(photo, Options())) as addresses:
        yield addresses


def test_it_listens_on_loopback_only(addresses):
    port = urlsplit(addresses.page).port
    assert {link.laddr.ip for link in psutil.Process().net_connections() if link.laddr.port == port} == {
        "127.0.0.1"
    }


def test_a_taken_port_is_named(addresses, photo):
    port = urlsplit(addresses.page).port
    with pytest.raises(InputError, match=f"port {port} is taken"), serve(Session(photo, Options()), port):
        pass


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example:80"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_sites_are_refused_even_with_the_token(addresses, headers):
    assert fetch(addresses.page, headers=headers)[0] == 403
    assert fetch(addresses.page + "api/save", "POST", headers, b"{}")[0] == 403
    assert not ask(addresses, "state")["saves"]


def test_a_tunnel_to_another_port_works(addresses):
    assert fetch(addresses.page, headers={"Host": "localhost:9", "Origin": "http://localhost:9"})[0] == 200


@pytest.mark.parametrize("path", ["", "api/contents", "wrong/api/contents", "%C3%A9/", "/"])
def test_nothing_is_served_without_the_token(addresses, path):
    status, _, body = fetch(f"http://{urlsplit(addresses.page).netloc}/{path}")
    assert (status, b"address that degrain view printed" in body) == (403, True)


def test_the_address_for_the_browser_works_once(addresses):
    assert urlsplit(addresses.page).path.strip("/") not in addresses.launch
    assert fetch(addresses.launch)[2] == (PAGE / "index.html").read_bytes()
    assert fetch(addresses.launch)[0] == 403


def test_only_the_given_files_are_served(addresses):
    assert ask(addresses, "contents")["files"] == ["photo.png"]
    for path in ("private.png", "../guard.py", "%2e%2e/guard.py"):
        assert fetch(addresses.page + path)[0] == 404


def test_reading_never_saves(addresses):
    assert fetch(addresses.page + "api/save")[0] in (404, 405)
    assert not ask(addresses, "state")["saves"]


def test_the_page_may_load_nothing_from_elsewhere(addresses):
    policy = fetch(addresses.page)[1]["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert {word for rule in policy.split(";") for word in rule.split()[1:]} == {"'none'", "'self'"}
    assert not any(
        re.search("https?://", path.read_text()) for path in PAGE.iterdir() if path.suffix != ".svg"
    )


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"top": "high"}, "must be a number"),
        ({"top": -1}, "not inside"),
        ({"left": 125}, "not inside"),
        ({"width": 0}, "not inside"),
        ({"step": 0}, "not inside"),
        ({"step": 10**400}, "not inside"),
    ],
)
def test_a_bad_request_is_told_why(addresses, query, cause):
    assert cause in ask(addresses, "after", **{"width": 8, "height": 8, **query})["error"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"file": 1}, "no file 1"),
        ({"file": -1}, "from 0 up"),
        ({"file": "private.png"}, "must be a number"),
        ({"model": 99}, "no model 99"),
        ({"strength": 0.5, "luma": 3}, "from 0 to 1"),
        ({"luma": float("nan")}, "must be a number"),
        ({"position": {"Z": 0.5}}, "whole number"),
        ({"ranges": {"0 u8": [9, 9]}}, "white above black"),
        ({"ranges": {"0 u8": [None, 9]}}, "two numbers"),
        ({"format": "GIF"}, "one of JPEG"),
        ({"dtype": "int4"}, "one of uint8"),
        ({"quality": 101}, "from 1 to 100"),
        ({"view": {"zoom": float("inf")}}, "plain values"),
        ({"overwrite": True}, "no choice called overwrite"),
    ],
)
def test_a_bad_change_is_told_why_and_changes_nothing(addresses, changes, cause):
    state = ask(addresses, "state")
    assert cause in act(addresses, "change", **changes)["error"]
    assert ask(addresses, "state")["choices"] == state["choices"]


@pytest.mark.parametrize(
    ("body", "cause"), [(b"[]", b"JSON object"), (b"{}", b"a number"), (b'{"number": 7}', b"no save 7")]
)
def test_a_bad_action_is_told_why(addresses, body, cause):
    assert cause in fetch(addresses.page + "api/replace", "POST", body=body)[2]
