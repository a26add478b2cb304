// The page's copy of the server's state, and the queue of what the user has asked to change in it.

import { ask, Refusal } from "./api.js";

const POLL_MILLISECONDS = { visible: 250, hidden: 2000 };
const NO_ANSWER = "No connection to degrain view. If it is still running, saves go on, and the page will catch up.";

export const contents = await ask("contents");
export let state = await ask("state");
/** Why the server cannot be reached, while it cannot. */
export let offline = "";

const queue = [];
const events = new EventTarget();
let wake = () => {};

export const onState = (listener) => events.addEventListener("state", listener);
export const onRefusal = (listener) => events.addEventListener("refusal", ({ detail }) => listener(detail));
export const isPending = () => queue.length > 0;
const notify = () => events.dispatchEvent(new Event("state"));

function merged(earlier, later) {
  const isTable = (value) => value?.constructor === Object;
  const entries = Object.entries(later).map(([name, value]) => [name, isTable(value) ? { ...earlier[name], ...value } : value]);
  return { ...earlier, ...Object.fromEntries(entries) };
}

/** The choices with the changes that are still on their way, so that no control jumps back under the hand. */
export const choices = () =>
  queue.filter(({ route }) => route === "change").map(({ body }) => body).reduce(merged, state.choices);

/** Actions reach the server one by one, in order, so a save has exactly the choices made before it. */
export function act(route, body = {}) {
  queue.push({ route, body });
  wake();
  notify();
}

export function change(changes) {
  const waiting = queue.length > 1 && queue.at(-1).route === "change" ? queue.pop().body : {};
  act("change", merged(waiting, changes));
}

/** Resolves when the server has next been asked. */
export function refreshed() {
  if (!offline) wake();
  return new Promise((resolve) => events.addEventListener("state", resolve, { once: true }));
}

async function exchange() {
  const [action] = queue;
  try {
    state = await ask(action?.route ?? "state", {}, action?.body);
  } catch (error) {
    if (!(action && error.status === 422)) return (offline = error instanceof Refusal ? error.message : NO_ANSWER);
    events.dispatchEvent(new CustomEvent("refusal", { detail: error.message }));
  }
  offline = "";
  if (action) queue.shift();
}

export async function follow() {
  document.addEventListener("visibilitychange", () => wake());
  for (;;) {
    notify();
    if (offline || !isPending()) {
      await new Promise((resolve) => setTimeout((wake = resolve), POLL_MILLISECONDS[document.visibilityState]));
    }
    await exchange();
  }
}
