// Mouse, touch and keys on the stage.

import { element } from "./dom.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** The middle of one or two pointers, and how far apart they are. */
function grip(pointers) {
  const [a, b = a] = pointers.values();
  const [clientX, clientY] = [(a.clientX + b.clientX) / 2, (a.clientY + b.clientY) / 2];
  return { clientX, clientY, spread: Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) };
}

export function listenTo(stage) {
  const [surface, divider] = [element("stage"), element("divider")];
  const pointers = new Map();
  let splitting = false;

  surface.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || event.target === element("problem")) return;
    event.target.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    splitting = event.target === divider && pointers.size === 1; // A second finger makes it a pinch.
  });
  surface.addEventListener("pointermove", (event) => {
    if (!pointers.has(event.pointerId)) return;
    const last = grip(pointers);
    const now = grip(pointers.set(event.pointerId, event));
    if (splitting) return stage.splitUnder(now);
    if (last.spread && now.spread) stage.zoomTo((stage.zoom * now.spread) / last.spread, last);
    stage.pan(last.clientX - now.clientX, last.clientY - now.clientY);
  });
  for (const end of ["pointerup", "pointercancel"]) {
    window.addEventListener(end, (event) => pointers.delete(event.pointerId));
  }

  surface.addEventListener("dblclick", (event) => (stage.zoom === 1 ? stage.fit() : stage.zoomTo(1, event)));
  surface.addEventListener("wheel", (event) => {
    event.preventDefault();
    const speed = event.ctrlKey ? 100 : 400; // A pinch on a touchpad arrives as Ctrl and small steps.
    stage.zoomTo(stage.zoom * 2 ** Math.min(Math.max(-event.deltaY / speed, -0.5), 0.5), event);
  }, { passive: false });
  surface.addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [[x, y], stride] = [ARROWS[event.key], event.shiftKey ? 400 : 80];
    if (event.target === divider) stage.splitAt(stage.split + 0.05 * (x - y));
    else stage.pan(stride * x, stride * y);
  });
}
