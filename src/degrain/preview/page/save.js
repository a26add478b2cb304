// The Save button and the command that does the same.

import { ask, element } from "./api.js";

let saving = false;
let latestCommand;

function report(text, failed = false) {
  element("saved").textContent = text;
  element("saved").classList.toggle("failed", failed);
}

/** Show the command for these settings, and forget what was said of earlier ones. */
export async function showCommand(settings) {
  if (!saving) report("");
  element("copy").textContent = "Copy";
  const asked = (latestCommand = ask("command", settings).catch(() => ({ command: "" })));
  const { command } = await asked;
  if (asked === latestCommand) element("command").textContent = command;
}

function confirmReplace(target) {
  const dialog = element("replace");
  element("replace-name").textContent = target;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "replace")));
}

async function write(settings) {
  const bar = element("saving");
  const poll = () => ask("progress").then(({ share }) => (bar.value = share), () => {});
  const timer = setInterval(poll, 250);
  Object.assign(bar, { value: 0, hidden: false });
  report("Saving…");
  try {
    return await ask("save", settings, "POST");
  } finally {
    clearInterval(timer);
    bar.hidden = true;
  }
}

export async function save(settings) {
  if (saving || element("save").disabled) return;
  // Not `disabled`, which would take the keyboard's focus away.
  element("save").ariaDisabled = saving = true;
  const shown = latestCommand;
  try {
    let result = await write(settings);
    if (!result.written) {
      report("");
      if (!(await confirmReplace(result.target))) return report("Nothing was saved.");
      result = await write({ ...settings, overwrite: 1 });
    }
    report([`Saved ${result.target}`, ...result.notes].join("\n"));
    if (shown === latestCommand) element("command").textContent = result.command;
  } catch (error) {
    report(error.message, true);
  } finally {
    element("save").ariaDisabled = saving = false;
  }
}

element("keep").onclick = () => element("replace").close();
element("overwrite").onclick = () => element("replace").close("replace");
element("copy").onclick = async () => {
  await navigator.clipboard.writeText(element("command").textContent);
  element("copy").textContent = "Copied";
};
