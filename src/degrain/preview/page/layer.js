// One version of the picture (before, after or noise), as far as it has arrived.
// Its patches are joined on one sheet before they are scaled, so that no seam can show.

import { inside, outside } from "./boxes.js";

export const colorSpace = matchMedia("(color-gamut: p3)").matches ? "display-p3" : "srgb";

export class Layer {
  sheet = null;
  /** The part of the picture that the sheet stands for, `step` times smaller. */
  area = null;
  /** The parts of it that are drawn, each with the keys of what it was made from. */
  patches = [];

  /**
   * A patch is up to date while the key called `current` holds. It stays on show until it is covered, so that
   * nothing flickers, but no longer than the key called `subject` holds.
   */
  constructor(route, current, subject) {
    Object.assign(this, { route, current, subject });
  }

  /** Drop what is of another subject. Says whether there was any. */
  dropOthers(keys) {
    const count = this.patches.length;
    this.patches = this.patches.filter((patch) => patch.keys[this.subject] === keys[this.subject]);
    return this.patches.length < count;
  }

  /** The parts of an area that lack up-to-date pixels at its step. */
  missing(area, keys) {
    return this.#lacking(area, (patch) => patch.step === area.step && patch.keys[this.current] === keys[this.current]);
  }

  /** Whether patches for which the key called `name` holds, however coarse, cover an area. */
  covers(area, keys, name) {
    return !this.#lacking(area, (patch) => patch.keys[name] === keys[name]).length;
  }

  /** Move the sheet to another area, keeping what the two share. */
  frame(area) {
    if (JSON.stringify(area) === JSON.stringify(this.area)) return;
    const [last, old] = [this.area, this.sheet];
    const [width, height] = [area.width, area.height].map((side) => Math.ceil(side / area.step));
    this.sheet = new OffscreenCanvas(width, height).getContext("2d", { colorSpace });
    this.area = area;
    this.patches = this.patches.flatMap((patch) => inside(patch, area));
    if (!this.patches.length) return;
    const scale = last.step / area.step;
    this.sheet.drawImage(old.canvas, ...this.#corner(last), old.canvas.width * scale, old.canvas.height * scale);
    if (scale !== 1) for (const patch of this.patches) patch.step = null;
  }

  add(piece, keys, bitmap) {
    this.sheet.clearRect(...this.#corner(piece), bitmap.width, bitmap.height);
    this.sheet.drawImage(bitmap, ...this.#corner(piece));
    bitmap.close();
    this.patches = [...this.patches.flatMap((patch) => outside(patch, piece)), { ...piece, keys }];
    if (!this.missing(this.area, keys).length) this.patches = [{ ...this.area, keys }];
  }

  #corner({ left, top }) {
    return [(left - this.area.left) / this.area.step, (top - this.area.top) / this.area.step];
  }

  #lacking(area, counts) {
    return this.patches.filter(counts).reduce((rest, patch) => rest.flatMap((box) => outside(box, patch)), [area]);
  }
}
