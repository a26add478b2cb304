// The canvas: zoom, pan and the divider. Lengths on it are device pixels, so 100% is one pixel for one.

import { element } from "./api.js";

const MAX_ZOOM = 32;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Call `move` with each event of a drag that starts on `target`, and with the one before it. */
function onDrag(target, move) {
  let last;
  target.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    target.setPointerCapture(event.pointerId);
    last = event;
  });
  target.addEventListener("pointermove", (event) => {
    if (!target.hasPointerCapture(event.pointerId) || event.pointerId !== last.pointerId) return;
    move(event, last);
    last = event;
  });
}

export class Stage {
  #canvas = document.querySelector("canvas");
  #context = this.#canvas.getContext("2d", {
    colorSpace: matchMedia("(color-gamut: p3)").matches ? "display-p3" : "srgb",
  });
  #checks = this.#checkPattern();
  #size = null;
  #centre = { x: 0, y: 0 };
  #sides = [[]];
  #onMove;
  zoom = 1;
  split = 0.5;

  constructor(onMove) {
    this.#onMove = onMove;
    const canvas = this.#canvas;
    const divider = element("divider");
    new ResizeObserver(() => this.#moved()).observe(element("stage"));
    onDrag(canvas, (now, last) => this.pan(last.clientX - now.clientX, last.clientY - now.clientY));
    onDrag(divider, (now) => this.splitAt(0.5 + this.#fromCentre(now).x / canvas.width));
    canvas.addEventListener("dblclick", (event) =>
      this.zoomTo(this.zoom === 1 ? this.fitZoom : 1, this.#fromCentre(event)));
    element("stage").addEventListener("wheel", (event) => {
      event.preventDefault();
      const speed = event.ctrlKey ? 100 : 400; // A pinch on a touchpad arrives as Ctrl and small steps.
      this.zoomTo(this.zoom * 2 ** clamp(-event.deltaY / speed, -0.5, 0.5), this.#fromCentre(event));
    }, { passive: false });
    element("stage").addEventListener("keydown", (event) => {
      const [x, y] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
      if (x === undefined || event.altKey || event.metaKey) return;
      event.preventDefault();
      const stride = event.shiftKey ? 400 : 80;
      if (event.target === divider) this.splitAt(this.split + 0.05 * (x - y));
      else this.pan(stride * x, stride * y);
    });
    this.splitAt(0.5);
  }

  /** Take a picture's size, or null for none. One of the same size keeps the view, to compare a series. */
  open(size) {
    const same = size?.width === this.#size?.width && size?.height === this.#size?.height;
    this.#size = size;
    if (size && !same) {
      this.#measure();
      this.#centre = { x: size.width / 2, y: size.height / 2 };
      this.zoom = clamp(Math.floor(this.fitZoom), 1, 8);
    }
    this.#arrange();
  }

  /** Take one stack of layers, or two to show on either side of the divider. */
  show(...sides) {
    this.#sides = sides;
    this.draw();
  }

  get fitZoom() {
    if (!this.#size) return 1;
    return Math.min(this.#canvas.width / this.#size.width, this.#canvas.height / this.#size.height, MAX_ZOOM);
  }

  /** The part of the picture in view, and the whole number by which it may be shrunk. */
  get visible() {
    const step = 2 ** Math.max(0, Math.floor(Math.log2(1.2 / this.zoom)));
    const span = (origin, pixels, length) => {
      const start = Math.max(0, Math.floor(-origin / this.zoom / step) * step);
      const end = Math.min(length, Math.ceil((pixels - origin) / this.zoom / step) * step);
      return [start, Math.max(1, end - start)];
    };
    const [left, width] = span(this.#origin.x, this.#canvas.width, this.#size.width);
    const [top, height] = span(this.#origin.y, this.#canvas.height, this.#size.height);
    return { left, top, width, height, step };
  }

  pan(right, down) {
    this.#centre.x += (right * devicePixelRatio) / this.zoom;
    this.#centre.y += (down * devicePixelRatio) / this.zoom;
    this.#moved();
  }

  /** Zoom while the point at `anchor`, measured from the middle of the canvas, stays where it is. */
  zoomTo(wanted, anchor = { x: 0, y: 0 }) {
    const zoom = clamp(wanted, Math.min(this.fitZoom, 1), MAX_ZOOM);
    this.#centre.x += anchor.x / this.zoom - anchor.x / zoom;
    this.#centre.y += anchor.y / this.zoom - anchor.y / zoom;
    this.zoom = zoom;
    this.#moved();
  }

  /** Go to the next power of two, up (1) or down (-1). */
  zoomStep(direction) {
    this.zoomTo(2 ** (direction * (Math.floor(direction * Math.log2(this.zoom) + 1e-6) + 1)));
  }

  splitAt(share) {
    this.split = clamp(share, 0, 1);
    element("divider").style.left = `${100 * this.split}%`;
    element("divider").ariaValueNow = Math.round(100 * this.split);
    this.draw();
  }

  draw() {
    const context = this.#context;
    const { width, height } = this.#canvas;
    context.clearRect(0, 0, width, height);
    element("divider").hidden = !this.#size || this.#sides.length < 2;
    if (!this.#size) return;
    this.#sides.forEach((layers, side) => {
      context.save();
      context.beginPath();
      context.rect(side * Math.round(this.split * width), 0, width, height);
      context.clip();
      for (const layer of layers) for (const patch of layer.patches) this.#paint(patch);
      context.restore();
    });
  }

  #paint({ left, top, width, height, step, bitmap }) {
    const context = this.#context;
    // Edges are rounded to whole pixels, or hairlines would show between patches.
    const x = (at) => Math.round(this.#origin.x + at * this.zoom);
    const y = (at) => Math.round(this.#origin.y + at * this.zoom);
    const box = [x(left), y(top), x(left + width) - x(left), y(top + height) - y(top)];
    context.fillStyle = this.#checks;
    context.fillRect(...box);
    // Sharp pixels of uneven sizes would draw a grid on the noise.
    context.imageSmoothingEnabled = step > 1 || (this.zoom < 3 && !Number.isInteger(this.zoom));
    context.drawImage(bitmap, 0, 0, width / step, height / step, ...box);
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

  /** Where the picture's top left corner lies on the canvas. */
  get #origin() {
    return {
      x: Math.round(this.#canvas.width / 2 - this.#centre.x * this.zoom),
      y: Math.round(this.#canvas.height / 2 - this.#centre.y * this.zoom),
    };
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
    this.#measure();
    if (this.#size) {
      const inside = (centre, pixels, length) => {
        const margin = Math.min(pixels / this.zoom, length) / 2;
        return clamp(centre, margin, length - margin);
      };
      this.#centre.x = inside(this.#centre.x, this.#canvas.width, this.#size.width);
      this.#centre.y = inside(this.#centre.y, this.#canvas.height, this.#size.height);
    }
    element("zoom").textContent = `${Math.round(100 * this.zoom)}%`;
    this.draw();
  }

  #moved() {
    this.#arrange();
    this.#onMove();
  }
}
