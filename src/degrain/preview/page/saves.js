// The Save buttons, and the list of saves with the newest on top.

import { element, make, rebuild, write } from "./dom.js";
import { act, contents, state } from "./state.js";

const rows = new Map();
const line = (className, text) => make("p", { className }, text);

function heading({ stage, files, written, skipped, left, errors, inTheWay }) {
  if (stage === "waiting") return "Waiting";
  if (stage === "saving") return files > 1 ? `Saving ${Math.min(files - left + 1, files)} of ${files}` : "Saving";
  if (files > 1) return `${left ? "Cancelled, with" : "Saved"} ${written + skipped} of ${files}${left ? " saved" : ""}`;
  if (errors.length) return "Failed";
  return left ? "Cancelled" : inTheWay.length ? "Not saved" : skipped ? "Saved already" : "Saved";
}

function buttons({ number, isOver, asks }) {
  const button = (text, route) => make("button", { className: "quiet", onclick: () => act(route, { number }) }, text);
  if (!isOver) return [button("Cancel", "cancel")];
  return asks ? [button("Replace", "replace"), button("Keep", "dismiss")] : [button("Dismiss", "dismiss")];
}

function details({ place, settings, files, errors, inTheWay, notes }) {
  return [
    line("place", files > 1 ? `in ${place === "." ? "the pictures' folders" : place}` : place),
    line("settings", settings.join(" · ")),
    ...[...inTheWay, ...errors].map((error) => line("failed", error)),
    ...Object.entries(notes).map(([note, count]) => line("", files > 1 ? `${note} (${count})` : note)),
  ];
}

function addRow(number) {
  const [title, actions, bar, body] = [make("strong"), make("span"), make("progress", { ariaLabel: "Saving" }), make("div")];
  const item = make("li", {}, make("div", { className: "row" }, title, actions), bar, body);
  element("saves").prepend(item);
  item.scrollIntoView({ block: "nearest" });
  return rows.set(number, { item, title, actions, bar, body }).get(number);
}

export function showSaves(isRefused) {
  element("save").disabled = isRefused || "error" in state.next;
  element("save-all").disabled = "error" in state.next;
  for (const [number, { item }] of rows) {
    if (!state.saves.some((save) => save.number === number) && rows.delete(number)) item.remove();
  }
  for (const save of state.saves) {
    const { number, stage, share, left, written, skipped, ...rest } = save;
    const { title, actions, bar, body } = rows.get(number) ?? addRow(number);
    write(title, heading(save));
    rebuild(actions, { number, isOver: stage === "over", asks: !left && save.inTheWay.length > 0 }, buttons);
    Object.assign(bar, { value: share, hidden: stage !== "saving" });
    rebuild(body, rest, details);
  }
}

element("save").onclick = () => act("save");
element("save-all").onclick = () => act("save", { all: true });
element("save-all").hidden = contents.files.length < 2;
write(element("save-all"), `Save all ${contents.files.length}`);
