// Requests about the picture, one at a time. Each is chosen when the last has ended, so the newest wish wins.

import { Refusal } from "./api.js";
import { offline, refreshed, state } from "./state.js";

export class Lane {
  running = false;
  #failure = null;

  /** `next` gives the next job, if there is one. A job that fails waits until the key called `key` changes. */
  constructor(key, next, onDone) {
    Object.assign(this, { key, next, onDone });
  }

  get problem() {
    return this.#failure?.key === state.keys[this.key] ? this.#failure.message : "";
  }

  async start() {
    const job = !this.running && !offline && !this.problem && this.next();
    if (!job) return;
    const key = state.keys[this.key];
    this.running = true;
    this.#failure = null;
    try {
      await job();
    } catch (error) {
      const isFinal = error instanceof Refusal && error.status !== 409 && (error.keys?.[this.key] ?? key) === key;
      if (isFinal) this.#failure = { key, message: error.message };
      else await refreshed();
    }
    this.running = false;
    this.onDone();
  }
}
