// Ties the panel to the stage. The page's inputs are the state; `refresh` brings the picture up to it.

import { ask, element } from "./api.js";
import { Layer } from "./layer.js";
import { save, showCommand } from "./save.js";
import { Stage } from "./stage.js";

const OVERVIEW_SIDE = 1024;
const CONTROLS = ["strength", "luma", "chroma"];
const AXES = ["channel", "time", "plane", "band"];

const layers = {
  overview: new Layer("before"), before: new Layer("before"), after: new Layer("after"), noise: new Layer("noise"),
};
const stage = new Stage(refresh);
let opened = null; // The plane on show, as the server describes it.
let measured = null; // Its noise and display range.
let running = true; // The first refresh waits for the list of files.
let outdated = false;

const mode = () => document.querySelector("[name=mode]:checked").value;
const values = (names) => Object.fromEntries(names.map((name) => [name, element(name).value]));
const settings = () => ({ file: element("files").value, ...values(["model", ...CONTROLS]) });
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const number = (value) => String(Math.abs(value) < 100 ? Number(value.toPrecision(3)) : Math.round(value));

/** Bring the picture up to date. One request is out at a time, and the newest wish wins. */
async function refresh() {
  outdated = true;
  if (running) return;
  element("stage").ariaBusy = running = true;
  while (outdated) {
    outdated = false;
    element("work").value = 0;
    try {
      for await (const share of update()) {
        element("problem").hidden = true;
        element("work").value = share;
        stage.draw();
        if (outdated) break;
      }
    } catch (error) {
      for (const layer of Object.values(layers)) layer.clear();
      Object.assign(element("problem"), { textContent: error.message, hidden: false });
    }
    stage.draw();
  }
  element("stage").ariaBusy = running = false;
}

async function* update() {
  const { file, model, ...controls } = settings();
  if (opened?.place.file !== file) await openFile(file);
  const place = { file, ...values(AXES) };
  if (!same(place, opened.place)) await openPlane(place);
  const display = { ...place, stretch: Number(element("stretch").checked) };
  const area = stage.visible;

  if (mode() !== "noise") for await (const _ of layers.before.fill(area, display)) yield 0;
  await measure({ ...display, model });
  if (mode() !== "before") {
    const layer = mode() === "noise" ? layers.noise : layers.after;
    yield* layer.fill(area, { ...display, model, ...controls }, measured.pieceSize);
  }
  // A small copy of the whole picture stands in for whatever a move uncovers.
  const { width, height } = opened;
  const step = Math.ceil(Math.max(width, height) / OVERVIEW_SIDE);
  yield* layers.overview.fill({ left: 0, top: 0, width, height, step }, display);
}

async function openFile(file) {
  const name = element("files").options[file].textContent;
  element("name").textContent = element("name").title = name;
  document.title = `${name} – degrain`;
  element("facts").textContent = element("range").value = "";
  element("noise").value = "–";
  element("problem").hidden = true;
  element("save").disabled = false;
  for (const name of AXES) setLength(name, 1);
  for (const layer of Object.values(layers)) layer.clear();
  opened = measured = null;
  try {
    await openPlane({ file, ...values(AXES) });
  } finally {
    stage.open(opened);
    showMode();
    element("save").disabled = !opened;
  }
  element("stretch").checked = opened.needsStretch;
}

async function openPlane(place) {
  const last = opened;
  opened = { place, ...(await ask("describe", place)) };
  // The last plane stays until this one covers it, unless that could never happen.
  const resized = last?.width !== opened.width || last?.height !== opened.height;
  for (const layer of resized ? Object.values(layers) : [layers.overview]) layer.clear();
  stage.open(opened);
  element("facts").textContent = opened.facts.join(" · ");
  element("chroma").disabled = !opened.hasChroma;
  for (const name of AXES) setLength(name, opened.axes[name]);
}

async function measure(query) {
  if (same(query, measured?.query)) return;
  measured = { query, ...(await ask("measure", query)) };
  element("noise").value = `σ ${number(measured.noise)}`;
  element("range").value = measured.range.map(number).join(" to ");
  showMode();
}

function showMode() {
  const { overview, before, after, noise } = layers;
  const gain = measured ? `, ×${measured.gain}` : "";
  // Until its own pixels arrive, the result's place is held by the original.
  const [sides, ...tags] = {
    compare: [[[overview, before], [overview, before, after]], "Before", "After"],
    before: [[[overview, before]], "Before", ""],
    after: [[[overview, before, after]], "", "After"],
    noise: [[[noise]], "", `Removed noise${gain}`],
  }[mode()];
  [element("left-tag").textContent, element("right-tag").textContent] = opened ? tags : ["", ""];
  stage.show(...sides);
}

function showValue(input) {
  const value = input.valueAsNumber;
  const text = AXES.includes(input.id) ? `${value + 1} of ${Number(input.max) + 1}` : value.toFixed(2);
  input.previousElementSibling.value = input.ariaValueText = text;
}

function setLength(axis, length) {
  const input = element(axis);
  input.max = length - 1;
  input.parentElement.hidden = length < 2;
  showValue(input);
}

function nudgeFile(by) {
  const files = element("files");
  if (!files.options[files.selectedIndex + by]) return;
  files.selectedIndex += by;
  files.dispatchEvent(new Event("input", { bubbles: true }));
}

function nudgePlane(by) {
  const input = ["plane", "time", "channel", "band"].map(element).find((axis) => axis.max > 0);
  input?.stepUp(by);
  input?.dispatchEvent(new Event("input", { bubbles: true }));
}

const chooseMode = (value) => () => document.querySelector(`[name=mode][value=${value}]`).click();
const KEYS = {
  c: chooseMode("compare"), b: chooseMode("before"), a: chooseMode("after"), n: chooseMode("noise"),
  "[": () => stage.splitAt(stage.split - 0.05), "]": () => stage.splitAt(stage.split + 0.05),
  "-": () => stage.zoomStep(-1), "+": () => stage.zoomStep(1), "=": () => stage.zoomStep(1),
  1: () => stage.zoomTo(1), 0: () => stage.zoomTo(stage.fitZoom),
  k: () => nudgeFile(-1), j: () => nudgeFile(1),
  ",": () => nudgePlane(-1), ".": () => nudgePlane(1),
};

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  // Ctrl with Alt is AltGr, which many layouts need for the brackets.
  const command = event.metaKey || (event.ctrlKey && !event.altKey);
  const action = command ? key === "s" && element("save").onclick : KEYS[key];
  if (!action || element("replace").open) return;
  event.preventDefault();
  action();
});
document.addEventListener("input", ({ target }) => {
  if (["files", "model", ...CONTROLS].includes(target.id)) showCommand(settings());
  if (target.type === "range") showValue(target);
  showMode();
  refresh();
});
element("zoom-out").onclick = KEYS["-"];
element("zoom-in").onclick = KEYS["+"];
element("zoom").onclick = KEYS[1];
element("fit").onclick = KEYS[0];
element("save").onclick = () => save(settings());
for (const name of CONTROLS) showValue(element(name));

const session = await ask("contents");
for (const [index, name] of session.files.entries()) {
  element("files").add(Object.assign(new Option(name, index, false, index === 0), { title: name }));
}
for (const [index, name] of session.models.entries()) element("model").add(new Option(name, index));
element("folder").hidden = session.files.length < 2;
element("file-count").textContent = session.files.length;
if (session.sigmaGiven) element("noise-label").textContent = "Noise given";
element("stage").focus({ focusVisible: false });
showCommand(settings());
running = false;
refresh();
