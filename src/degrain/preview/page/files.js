// The list of files, by folder, and the name of the one on show.

import { element, make, write } from "./dom.js";
import { change, choices, contents, state } from "./state.js";

/** A path's folder, with its slash, and its name. */
const parts = (path) => [path.slice(0, path.lastIndexOf("/") + 1), path.slice(path.lastIndexOf("/") + 1)];

const rows = contents.files.map((path, file) => {
  const [folder, name] = parts(path);
  const input = make("input", { type: "radio", name: "file", ariaLabel: path, oninput: () => change({ file }) });
  const reason = make("small");
  if (folder !== parts(contents.files[file - 1] ?? "")[0]) element("files").append(make("h3", {}, folder));
  element("files").append(make("label", {}, input, make("span", {}, name), reason));
  return { input, reason };
});
const refused = new Set();
let chosen = null;
element("file-count").textContent = rows.length;

export function nudgeFile(by) {
  const file = choices().file + by;
  if (rows[file]) change({ file });
}

export function showFiles(facts) {
  if (chosen !== choices().file) {
    const { input } = rows[(chosen = choices().file)];
    input.checked = true;
    input.parentElement.scrollIntoView({ block: "nearest" });
  }
  for (const file in state.refusals) refused.add(file);
  for (const file of refused) write(rows[file].reason, state.refusals[file] ?? "");

  // Not `choices`: the name goes with the picture, which changes when the server has taken the choice.
  const path = contents.files[state.choices.file];
  write(element("name"), path);
  write(element("facts"), facts.join(" · "));
  element("name").title = path;
  write(document.querySelector("title"), `${path} – degrain`);
}
