// Building and updating elements. Text always goes in as text, never as markup.

export const element = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Set text only if it is new, which keeps a selection and spares screen readers a repeat. */
export function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

const given = new WeakMap();

/** Give a field its value. One that has the focus keeps what is being typed, until the value changes. */
export function fill(input, value) {
  const text = String(value);
  if (input.value !== text && (input !== document.activeElement || given.get(input) !== text)) input.value = text;
  given.set(input, text);
}

const built = new WeakMap();

/** Replace an element's children, unless they were built from equal data. */
export function rebuild(target, data, build) {
  const json = JSON.stringify(data);
  if (built.get(target) !== json) target.replaceChildren(...build(data));
  built.set(target, json);
}
