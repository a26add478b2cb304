// One version of the picture (before, after or noise), held as the patches of it that have arrived.

import { request } from "./api.js";

const contains = (outer, inner) =>
  outer.left <= inner.left && outer.top <= inner.top &&
  outer.left + outer.width >= inner.left + inner.width && outer.top + outer.height >= inner.top + inner.height;

const overlaps = (a, b) =>
  a.left < b.left + b.width && b.left < a.left + a.width && a.top < b.top + b.height && b.top < a.top + a.height;

/** Cut an area into pieces of about `size` pixels on the grid of its step, the middle ones first. */
function pieces(area, size) {
  const cut = (length, count) => Math.ceil(length / count / area.step) * area.step;
  const width = cut(area.width, Math.max(1, Math.round(area.width / Math.sqrt(size))));
  const height = cut(area.height, Math.ceil((width * area.height) / size));
  const found = [];
  for (let y = 0; y < area.height; y += height) {
    for (let x = 0; x < area.width; x += width) {
      found.push({
        left: area.left + x, top: area.top + y, step: area.step,
        width: Math.min(width, area.width - x), height: Math.min(height, area.height - y),
      });
    }
  }
  const distance = (piece) => Math.hypot(
    2 * (piece.left - area.left) + piece.width - area.width,
    2 * (piece.top - area.top) + piece.height - area.height,
  );
  return found.sort((a, b) => distance(a) - distance(b));
}

export class Layer {
  patches = [];
  #complete = null;

  constructor(route) {
    this.route = route;
  }

  clear() {
    this.#keep(() => false);
    this.#complete = null;
  }

  #keep(wanted) {
    for (const patch of this.patches) if (!wanted(patch)) patch.bitmap.close();
    this.patches = this.patches.filter(wanted);
  }

  /**
   * Fetch an area in pieces, yielding the finished share after each. Older patches stay on show until they
   * are covered, so that nothing flickers. The caller may stop at any yield.
   */
  async *fill(area, query, pieceSize = Infinity) {
    const key = JSON.stringify([query, area.step]);
    if (this.#complete?.key === key && contains(this.#complete.area, area)) return;
    this.#complete = null;
    const wanted = pieces(area, pieceSize);
    for (const [index, piece] of wanted.entries()) {
      if (this.patches.some((patch) => patch.key === key && contains(patch, piece))) continue;
      const response = await request(this.route, { ...query, ...piece });
      const bitmap = await createImageBitmap(await response.blob());
      this.#keep((patch) => overlaps(patch, area) && !contains(piece, patch));
      this.patches.push({ ...piece, key, bitmap });
      if (index + 1 < wanted.length) yield (index + 1) / wanted.length;
    }
    this.#keep((patch) => patch.key === key && overlaps(patch, area));
    this.#complete = { key, area };
    yield 1;
  }
}
