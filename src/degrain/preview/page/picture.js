// Brings the stage up to the state, and says on it what is not there yet.
// Originals and results have a lane each, so that a slow model keeps nothing else waiting.

import { keysOf, request } from "./api.js";
import { middlemost, pieces, size } from "./boxes.js";
import { element, write } from "./dom.js";
import { Lane } from "./lane.js";
import { Layer } from "./layer.js";
import { Stage } from "./stage.js";
import { change, choices, isPending, refreshed, state } from "./state.js";

const OVERVIEW_SIDE = 1024;

// A small copy of the whole picture stands in for whatever a move uncovers.
const overview = new Layer("before", "before", "before");
const before = new Layer("before", "before", "file");
const after = new Layer("after", "result", "model");
const noise = new Layer("noise", "result", "model");
const layers = [overview, before, after, noise];
// Until its own pixels arrive, the result's place is held by the original.
const SIDES = {
  compare: [[overview, before], [overview, before, after]],
  before: [[overview, before]],
  after: [[overview, before, after]],
  noise: [[overview, noise]],
};

/** The plane on show as the server describes it, and the noise in it. Each is null until it is known. */
export let described = null;
export let measured = null;
export const stage = new Stage(state.choices.view, (view) => change({ view }));
export const mode = () => choices().view.mode ?? "compare";

const originals = new Lane("before", nextOriginal, () => onLoad());
const results = new Lane("result", nextResult, () => onLoad());
const resultLayer = () => ({ compare: after, after, noise })[mode()];
const holds = (answer, name) => answer?.keys[name] === state.keys[name];
let onLoad = () => {};
let underWay = null; // The piece that the network is on.

export const whenLoaded = (listener) => (onLoad = listener);

/** An answer may be newer than the page's state, and is then held until that has caught up. */
async function look(route, query, key, read = (response) => response.json()) {
  const response = await request(route, query);
  const answer = { ...(await read(response)), keys: keysOf(response) };
  if (!holds(answer, key)) await refreshed();
  return answer;
}

async function describe() {
  const answer = await look("describe", {}, "before");
  if (!holds(answer, "file")) return;
  if (answer.width !== described?.width || answer.height !== described?.height) {
    for (const layer of layers) layer.patches = [];
  }
  stage.open((described = answer));
}

/** The job that fetches the next piece of an area, from the middle outwards, or null if it is all there. */
function nextPiece(layer, area, pixels = Infinity) {
  layer.frame(area);
  const missing = layer.missing(area, state.keys);
  if (!missing.length) return null;
  const piece = middlemost(missing.flatMap((box) => pieces(box, pixels)), area);
  const decode = async (response) => ({ bitmap: await createImageBitmap(await response.blob()) });
  return async () => {
    if (layer === resultLayer()) underWay = piece;
    const answer = await look(layer.route, piece, layer.current, decode);
    if (!holds(answer, layer.subject)) return;
    layer.add(piece, answer.keys, answer.bitmap);
    stage.draw();
  };
}

function nextOriginal() {
  const inView = () => (described && mode() !== "noise" ? nextPiece(before, stage.visible) : null);
  if (!holds(described, "before")) {
    return async () => {
      await describe();
      await inView()?.(); // At once, or nothing would be drawn while a slider keeps moving.
    };
  }
  const { width, height } = described;
  const step = Math.ceil(Math.max(width, height) / OVERVIEW_SIDE);
  return inView() || nextPiece(overview, { left: 0, top: 0, width, height, step });
}

function nextResult() {
  underWay = null;
  if (!holds(described, "before")) return null;
  if (!holds(measured, "measure")) return async () => (measured = await look("measure", {}, "measure"));
  return resultLayer() && nextPiece(resultLayer(), stage.visible, measured.pieceSize);
}

export function showPicture() {
  if (described && !holds(described, "file")) stage.open((described = null));
  if (!holds(measured, "model")) measured = null;
  const dropped = layers.filter((layer) => layer.dropOthers(state.keys));
  originals.start();
  results.start();

  const problem = originals.problem || results.problem;
  const sides = originals.problem ? [] : SIDES[results.problem ? "before" : mode()];
  if (stage.show(sides, mode() === "noise") || dropped.length) stage.draw();
  write(element("problem"), problem);
  element("stage").ariaBusy = originals.running || results.running || isPending();
  showLabels(problem);
}

function showLabels(problem) {
  const layer = described && resultLayer();
  const missing = layer ? size(...layer.missing(stage.visible, state.keys)) : 0;
  const share = layer ? 1 - Math.max(missing - state.work * (underWay ? size(underWay) : 0), 0) / size(stage.visible) : 0;
  element("work").value = share;

  const covered = (some, name) => described && some.covers(stage.visible, state.keys, name);
  const isLoaded = covered(before, "before") || covered(overview, "before");
  const loaded = ["compare", "before"].includes(mode()) ? "Before" : "";
  const done = layer === noise ? `Removed noise${measured ? `, ×${measured.gain}` : ""}` : "After";
  const coming = problem ? "Not denoised" : `Denoising… ${Math.floor(100 * share)}%`;
  write(element("left-tag"), originals.problem ? "" : isLoaded ? loaded : "Loading…");
  write(element("right-tag"), originals.problem || !layer ? "" : covered(layer, "network") && !problem ? done : coming);
}

export const isRefused = () => Boolean(originals.problem);
