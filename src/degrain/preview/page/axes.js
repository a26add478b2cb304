// A slider and a field for each axis of a stack. People count from 1, and the server from 0.

import { element, fill, make, rebuild, write } from "./dom.js";
import { change, choices } from "./state.js";

let axes = [];

const stepOn = ({ key, length }) => Math.min(choices().position[key] ?? 0, length - 1);
const goTo = ({ key, length }, step) => change({ position: { [key]: Math.min(Math.max(step, 0), length - 1) } });

function row(axis) {
  const common = { min: 1, max: axis.length, step: 1 };
  const go = ({ target }) => {
    if (target.value) goTo(axis, Math.round(target.valueAsNumber) - 1);
    target.value = stepOn(axis) + 1;
  };
  return make("div", { className: "axis" },
    make("span", {}, axis.name),
    make("input", { ...common, type: "range", ariaLabel: axis.name, oninput: go }),
    make("input", { ...common, type: "number", ariaLabel: axis.name, onchange: go }),
    make("output"));
}

/** Along depth if there is any, else time, else the innermost axis that is not of channels. */
export function nudgePlane(by) {
  const named = (key) => axes.find((axis) => axis.key === key);
  const axis = named("Z") ?? named("T") ?? axes.findLast(({ key }) => !["C", "band"].includes(key)) ?? axes[0];
  if (axis) goTo(axis, stepOn(axis) + by);
}

export function showAxes(described, isRefused) {
  axes = described?.axes ?? [];
  // The bar of the last file stays until the next is known, so that the picture does not jump.
  element("axes").inert = !described;
  if (!described && !isRefused) return;
  rebuild(element("axes"), axes.map(({ key, name, length }) => ({ key, name, length })), (all) => all.map(row));
  axes.forEach((axis, number) => {
    const [, slider, field, label] = element("axes").children[number].children;
    const step = stepOn(axis);
    const text = [`of ${axis.length}`, step === axis.at && axis.label].filter(Boolean).join(" · ");
    for (const input of [slider, field]) fill(input, step + 1);
    write(label, (label.title = text));
    slider.ariaValueText = `${step + 1} ${text}`;
  });
}
