"""Who gets an answer, and what a bad request gets."""

import re
from urllib.parse import urlsplit

import psutil
import pytest
from previewing import ask, fetch, write_photo

from degrain.errors import InputError
from degrain.preview.routes import PAGE
from degrain.preview.saving import Options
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
def test_other_sites_are_refused_even_with_the_token(addresses, photo, headers):
    assert fetch(addresses.page, headers=headers)[0] == 403
    assert fetch(addresses.page + "api/save", "POST", headers)[0] == 403
    assert not photo.with_name("photo.denoised.png").exists()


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


def test_reading_never_saves(addresses, photo):
    assert fetch(addresses.page + "api/save")[0] in (404, 405)
    assert not photo.with_name("photo.denoised.png").exists()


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
        ({"file": 1}, "no file 1"),
        ({"file": -1}, "negative"),
        ({"file": "private.png"}, "must be a number"),
        ({"model": 99}, "no model 99"),
        ({"luma": "nan"}, "from 0 to 1"),
        ({"left": 125}, "not inside"),
        ({"width": 0}, "not inside"),
        ({"step": 0}, "not inside"),
        ({"step": 10**400}, "not inside"),
    ],
)
def test_a_bad_request_is_told_why(addresses, query, cause):
    assert cause in ask(addresses, "after", **{"width": 8, "height": 8, **query})["error"]
