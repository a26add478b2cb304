// Rectangles of the picture: { left, top, width, height }, with whatever else they carry.

export const size = (...boxes) => boxes.reduce((sum, box) => sum + box.width * box.height, 0);
const isReal = (box) => box.width > 0 && box.height > 0;
const between = (box, left, top, right, bottom) => ({ ...box, left, top, width: right - left, height: bottom - top });
const edges = (box) => [box.left, box.top, box.left + box.width, box.top + box.height];

/** The part of a box that is inside another, in a list that is empty if there is none. */
export function inside(box, other) {
  const [a, b] = [edges(box), edges(other)];
  return [between(box, ...a.map((edge, side) => (side < 2 ? Math.max : Math.min)(edge, b[side])))].filter(isReal);
}

/** The parts of a box that are outside another. */
export function outside(box, other) {
  const [hole] = inside(box, other);
  if (!hole) return [box];
  const [[left, top, right, bottom], [holeLeft, holeTop, holeRight, holeBottom]] = [edges(box), edges(hole)];
  return [
    between(box, left, top, right, holeTop), between(box, left, holeBottom, right, bottom),
    between(box, left, holeTop, holeLeft, holeBottom), between(box, holeRight, holeTop, right, holeBottom),
  ].filter(isReal);
}

/** Cut a box into pieces of about `pixels`, on the grid of its step. */
export function pieces(box, pixels) {
  const cut = (length, count) => Math.ceil(length / Math.max(count, 1) / box.step) * box.step;
  const width = cut(box.width, Math.min(Math.round(box.width / Math.sqrt(pixels)), Math.ceil(size(box) / pixels)));
  const height = cut(box.height, Math.ceil((width * box.height) / pixels));
  const found = [];
  for (let top = box.top; top < box.top + box.height; top += height) {
    for (let left = box.left; left < box.left + box.width; left += width) {
      found.push(...inside(box, { left, top, width, height }));
    }
  }
  return found;
}

/** Of several boxes, the one whose middle is nearest to an area's. */
export function middlemost(boxes, area) {
  const distance = (box) => Math.hypot(
    2 * (box.left - area.left) + box.width - area.width, 2 * (box.top - area.top) + box.height - area.height,
  );
  return boxes.reduce((best, box) => (distance(box) < distance(best) ? box : best));
}
