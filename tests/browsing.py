"""Using the preview's page, and reading what it has drawn."""

import base64
import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

CANVAS = "document.querySelector('canvas').toDataURL()"


def settled(page):
    expect(page.locator("#stage")).to_have_attribute("aria-busy", "false")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    return settled(page)


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def middle(page, selector):
    box = page.locator(selector).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def decoded(address):
    """The drawn part of a canvas."""
    image = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
    return np.asarray(image.crop(image.getbbox()).convert("RGB"))


def drawn(page):
    return decoded(page.evaluate(CANVAS))


def canvas(page):
    return drawn(settled(page))
