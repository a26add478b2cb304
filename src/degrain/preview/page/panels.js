// Folds the side panels away: by their buttons, and by itself where the window is narrow.

import { element } from "./dom.js";
import { contents } from "./state.js";

const ROOM = { "files-panel": matchMedia("(min-width: 1100px)"), "settings-panel": matchMedia("(min-width: 900px)") };
const toggle = (id) => document.querySelector(`[aria-controls=${id}]`);

function setOpen(id, open) {
  element(id).hidden = !open || toggle(id).hidden;
  toggle(id).ariaExpanded = open;
}

export function unfold(id) {
  if (!ROOM["settings-panel"].matches) for (const other in ROOM) setOpen(other, false); // Only one fits.
  setOpen(id, true);
}

toggle("files-panel").hidden = contents.files.length < 2;
for (const [id, room] of Object.entries(ROOM)) {
  toggle(id).onclick = () => (element(id).hidden ? unfold(id) : setOpen(id, false));
  room.onchange = () => setOpen(id, room.matches);
  room.onchange();
}
