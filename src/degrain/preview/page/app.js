// The server owns the state. Every control asks it for a change, and `render` shows whatever it answers.

import { nudgePlane, showAxes } from "./axes.js";
import { element, write } from "./dom.js";
import { nudgeFile, showFiles } from "./files.js";
import { listenTo } from "./gestures.js";
import { unfold } from "./panels.js";
import { described, isRefused, measured, mode, showPicture, stage, whenLoaded } from "./picture.js";
import { showSaves } from "./saves.js";
import { showSettings } from "./settings.js";
import { change, follow, offline, onRefusal, onState } from "./state.js";

function render() {
  showPicture();
  showFiles(described?.facts ?? []);
  showAxes(described, isRefused());
  showSettings(described, measured);
  showSaves(isRefused());
  document.querySelector(`[name=mode][value=${mode()}]`).checked = true;
  write(element("offline"), offline);
}

function save() {
  unfold("settings-panel");
  element("save").click();
}

const show = (name) => () => change({ view: { mode: name } });
const KEYS = {
  c: show("compare"), b: show("before"), a: show("after"), n: show("noise"),
  "[": () => stage.splitAt(stage.split - 0.05), "]": () => stage.splitAt(stage.split + 0.05),
  "-": () => stage.zoomStep(-1), "+": () => stage.zoomStep(1), "=": () => stage.zoomStep(1),
  1: () => stage.zoomTo(1), 0: () => stage.fit(),
  k: () => nudgeFile(-1), j: () => nudgeFile(1),
  ",": () => nudgePlane(-1), ".": () => nudgePlane(1),
};

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  // Ctrl with Alt is AltGr, which many layouts need for the brackets.
  const command = event.metaKey || (event.ctrlKey && !event.altKey);
  const action = command ? key === "s" && save : !["text", "number"].includes(event.target.type) && KEYS[key];
  if (!action) return;
  event.preventDefault();
  action();
});
element("modes").oninput = ({ target }) => show(target.value)();
element("zoom-out").onclick = KEYS["-"];
element("zoom-in").onclick = KEYS["+"];
element("zoom").onclick = KEYS[1];
element("fit").onclick = KEYS[0];
element("refusal").querySelector("button").onclick = () => write(element("reason"), "");
onRefusal((reason) => write(element("reason"), `Not done: ${reason}`));

listenTo(stage);
whenLoaded(render);
onState(render);
element("stage").focus({ focusVisible: false });
follow();
