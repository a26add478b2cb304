// The canvas: zoom, pan and the divider. Lengths on it are device pixels, so 100% is one pixel for one.

import { element, write } from "./dom.js";
import { colorSpace } from "./layer.js";

const MAX_ZOOM = 32;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Stage {
  #canvas = document.querySelector("canvas");
  #context = this.#canvas.getContext("2d", { colorSpace });
  #checks = this.#checkPattern();
  #isOpen = false;
  #sides = [];
  #veiled = false;
  /** The size of the last picture, the point of it in the middle, and the divider's share of what is in view. */
  #view = { width: 1, height: 1, x: 0, y: 0, zoom: 1, fitted: false, split: 0.5 };
  #onMove;

  /** `onMove` gets the view, which a later stage can start from. */
  constructor(view, onMove) {
    for (const name in this.#view) this.#view[name] = view[name] ?? this.#view[name];
    this.#onMove = onMove;
    new ResizeObserver(() => this.#move({})).observe(element("stage"));
  }

  get zoom() {
    return this.#view.zoom;
  }

  get split() {
    return this.#view.split;
  }

  /** Take a picture's size, or null for none. One of the same size keeps the view, to compare a series. */
  open(size) {
    this.#isOpen = Boolean(size);
    if (!size || (size.width === this.#view.width && size.height === this.#view.height)) return this.#arrange();
    const { width, height } = size;
    this.#measure();
    Object.assign(this.#view, { width, height });
    this.#move({ x: width / 2, y: height / 2, zoom: clamp(Math.floor(this.#fitZoom), 1, 8) });
  }

  /**
   * Take one stack of layers, or two for either side of the divider. `veiled` greys all below the top one.
   * Says whether they are new, and so need drawing.
   */
  show(sides, veiled) {
    const isNew = sides.length !== this.#sides.length || sides[0] !== this.#sides[0];
    [this.#sides, this.#veiled] = [sides, veiled];
    return isNew;
  }

  /** The part of the picture in view, and the whole number by which it may be shrunk. */
  get visible() {
    const step = 2 ** Math.max(0, Math.floor(Math.log2(1.2 / this.zoom)));
    const span = (origin, pixels, length) => {
      const start = Math.max(0, Math.floor(-origin / this.zoom / step) * step);
      const end = Math.min(length, Math.ceil((pixels - origin) / this.zoom / step) * step);
      return [start, Math.max(1, end - start)];
    };
    const [left, width] = span(this.#origin.x, this.#canvas.width, this.#view.width);
    const [top, height] = span(this.#origin.y, this.#canvas.height, this.#view.height);
    return { left, top, width, height, step };
  }

  pan(right, down) {
    const scale = devicePixelRatio / this.zoom;
    this.#move({ x: this.#view.x + right * scale, y: this.#view.y + down * scale });
  }

  /** Zoom while the point under a pointer, or else the middle, stays where it is. */
  zoomTo(wanted, pointer = null) {
    const zoom = clamp(wanted, Math.min(this.#fitZoom, 1), MAX_ZOOM);
    const [anchor, shift] = [pointer ? this.#fromCentre(pointer) : { x: 0, y: 0 }, 1 / this.zoom - 1 / zoom];
    this.#move({ x: this.#view.x + anchor.x * shift, y: this.#view.y + anchor.y * shift, zoom, fitted: false });
  }

  /** Go to the next power of two, up (1) or down (-1). */
  zoomStep(direction) {
    this.zoomTo(2 ** (direction * (Math.floor(direction * Math.log2(this.zoom) + 1e-6) + 1)));
  }

  /** Show the whole of this picture and of later ones, until the next zoom. */
  fit() {
    this.#move({ fitted: true });
  }

  splitAt(share) {
    this.#move({ split: clamp(share, 0, 1) });
  }

  splitUnder(pointer) {
    const [start, end] = this.#across;
    this.splitAt((this.#fromCentre(pointer).x + this.#canvas.width / 2 - start) / (end - start));
  }

  draw() {
    const context = this.#context;
    const { width, height } = this.#canvas;
    const [[start, end], divider] = [this.#across, element("divider")];
    const cut = Math.round(start + this.split * (end - start));
    context.clearRect(0, 0, width, height);
    divider.hidden = !this.#isOpen || this.#sides.length < 2;
    divider.style.left = `${cut / devicePixelRatio}px`;
    divider.ariaValueNow = Math.round(100 * this.split);
    if (!this.#isOpen) return;
    this.#sides.forEach((layers, side) => {
      context.save();
      context.beginPath();
      context.rect(side * cut, 0, width, height);
      context.clip();
      for (const layer of layers) this.#paint(layer, this.#veiled && layer !== layers.at(-1));
      context.restore();
    });
  }

  #paint({ sheet, area, patches }, veiled) {
    if (!patches.length) return;
    const context = this.#context;
    context.save();
    context.beginPath();
    for (const patch of patches) context.rect(...this.#onCanvas(patch));
    context.clip();
    context.fillStyle = this.#checks;
    context.fill();
    // Sharp pixels of uneven sizes would draw a grid on the noise.
    context.imageSmoothingEnabled = area.step > 1 || (this.zoom < 3 && !Number.isInteger(this.zoom));
    context.drawImage(sheet.canvas, 0, 0, area.width / area.step, area.height / area.step, ...this.#onCanvas(area));
    context.fillStyle = "#808080c0";
    if (veiled) context.fill();
    context.restore();
  }

  /** Edges are rounded to whole pixels, or hairlines would show between patches. */
  #onCanvas({ left, top, width, height }) {
    const x = (at) => Math.round(this.#origin.x + at * this.zoom);
    const y = (at) => Math.round(this.#origin.y + at * this.zoom);
    return [x(left), y(top), x(left + width) - x(left), y(top + height) - y(top)];
  }

  #checkPattern() {
    const tile = new OffscreenCanvas(16, 16).getContext("2d");
    tile.fillStyle = "#999";
    tile.fillRect(0, 0, 16, 16);
    tile.fillStyle = "#777";
    tile.fillRect(0, 0, 8, 8);
    tile.fillRect(8, 8, 8, 8);
    return this.#context.createPattern(tile.canvas, "repeat");
  }

  get #fitZoom() {
    return Math.min(this.#canvas.width / this.#view.width, this.#canvas.height / this.#view.height, MAX_ZOOM);
  }

  /** Where the picture's top left corner lies on the canvas. */
  get #origin() {
    return {
      x: Math.round(this.#canvas.width / 2 - this.#view.x * this.zoom),
      y: Math.round(this.#canvas.height / 2 - this.#view.y * this.zoom),
    };
  }

  /** Where the picture starts and ends across the canvas. */
  get #across() {
    const start = this.#origin.x;
    return [Math.max(start, 0), Math.min(start + this.#view.width * this.zoom, this.#canvas.width)];
  }

  #fromCentre({ clientX, clientY }) {
    const { left, top, width, height } = this.#canvas.getBoundingClientRect();
    return {
      x: (clientX - left - width / 2) * devicePixelRatio,
      y: (clientY - top - height / 2) * devicePixelRatio,
    };
  }

  /** The canvas gets a whole number of device pixels, or the browser would resample it and smooth the noise. */
  #measure() {
    const room = element("stage").getBoundingClientRect();
    for (const side of ["width", "height"]) {
      const pixels = Math.max(1, Math.round(room[side] * devicePixelRatio));
      if (this.#canvas[side] !== pixels) this.#canvas[side] = pixels;
      this.#canvas.style[side] = `${pixels / devicePixelRatio}px`;
    }
  }

  #arrange() {
    const view = this.#view;
    const inside = (centre, pixels, length) => {
      const margin = Math.min(pixels / view.zoom, length) / 2;
      return clamp(centre, margin, length - margin);
    };
    this.#measure();
    if (view.fitted) view.zoom = this.#fitZoom;
    view.x = inside(view.x, this.#canvas.width, view.width);
    view.y = inside(view.y, this.#canvas.height, view.height);
    write(element("zoom"), `${Math.round(100 * view.zoom)}%`);
    element("fit").ariaPressed = view.fitted;
    this.draw();
  }

  #move(changes) {
    Object.assign(this.#view, changes);
    this.#arrange();
    this.#onMove({ ...this.#view });
  }
}
