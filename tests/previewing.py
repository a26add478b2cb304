"""Pictures for the preview's tests, and a client for its server."""

import io
import json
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


def fetch(address, method="GET", headers=None):
    """The response, whatever its status."""
    try:
        response = build_opener(ProxyHandler({})).open(Request(address, method=method, headers=headers or {}))
    except HTTPError as error:
        response = error
    with response:
        return response.status, response.headers, response.read()


def ask(addresses, route, method="GET", **query):
    _, headers, body = fetch(f"{addresses.page}api/{route}?{urlencode(query)}", method)
    return Image.open(io.BytesIO(body)) if headers.get_content_type() == "image/png" else json.loads(body)


def shown(addresses, layer, **query):
    """The pixels of a layer: all of them, unless the query has a region."""
    size = ask(addresses, "describe", **query)
    return np.asarray(ask(addresses, layer, **{"width": size["width"], "height": size["height"], **query}))


def worst_difference(a, b):
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).max()
