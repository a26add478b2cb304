"""Pictures for the preview's tests, and a client for its server."""

import io
import json
import time
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
from PIL import Image
from skimage import data


def noisy_photo(height=96, width=128, seed=0):
    clean = np.pad(data.astronaut(), ((0, height), (0, width), (0, 0)), "wrap")[
        60 : 60 + height, 160 : 160 + width
    ]
    return np.clip(np.random.default_rng(seed).normal(clean, 15), 0, 255).round().astype(np.uint8)


def write_photo(path, height=96, width=128, seed=0, **options):
    Image.fromarray(noisy_photo(height, width, seed)).save(path, **options)
    return path


def fetch(address, method="GET", headers=None, body=None):
    """The response, whatever its status."""
    try:
        response = build_opener(ProxyHandler({})).open(Request(address, body, headers or {}, method=method))
    except HTTPError as error:
        response = error
    with response:
        return response.status, response.headers, response.read()


def ask(addresses, route, **query):
    _, headers, body = fetch(f"{addresses.page}api/{route}?{urlencode(query)}")
    return Image.open(io.BytesIO(body)) if headers.get_content_type() == "image/png" else json.loads(body)


def act(addresses, route, **body):
    return json.loads(fetch(f"{addresses.page}api/{route}", "POST", body=json.dumps(body).encode())[2])


def choose(addresses, **changes):
    state = act(addresses, "change", **changes)
    assert "error" not in state
    return state


def until(condition):
    """The first true value of a condition."""
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def last_save(addresses):
    """The newest save, once it is over."""
    return until(lambda: (save := ask(addresses, "state")["saves"][-1])["stage"] == "over" and save)


def save(addresses, **body):
    assert "error" not in act(addresses, "save", **body)
    return last_save(addresses)


def shown(addresses, layer, **query):
    """The pixels of a layer: all of them, unless the query has a region."""
    size = ask(addresses, "describe")
    return np.asarray(ask(addresses, layer, **{"width": size["width"], "height": size["height"], **query}))


def worst_difference(a, b):
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).max()
