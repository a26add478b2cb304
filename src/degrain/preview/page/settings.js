// The panel's controls: the model, what it removes, the display range and the output.

import { element, fill, write } from "./dom.js";
import { change, choices, contents, state } from "./state.js";

const CONTROLS = ["strength", "luma", "chroma"];
const OUTPUT = ["folder", "format", "dtype"];
const ENDS = ["black", "white"].map(element);
const rounded = (value) => String(Math.abs(value) < 100 ? Number(value.toPrecision(3)) : Math.round(value));

let plane = null;

contents.models.forEach(({ name, purpose }, number) => element("model").add(new Option(`${name}: ${purpose}`, number)));
for (const name of contents.formats) element("format").add(new Option(name));
if (contents.sigmaGiven) write(element("noise-label"), "Noise given");
element("folder").placeholder = contents.output ?? "Beside the original";

for (const name of ["model", ...CONTROLS]) element(name).oninput = ({ target }) => change({ [name]: Number(target.value) });
for (const name of OUTPUT) element(name).oninput = ({ target }) => change({ [name]: target.value });
element("quality").oninput = ({ target }) => change({ quality: target.value ? target.valueAsNumber : null });
element("neighbours").oninput = ({ target }) => change({ neighbours: target.checked });
element("stretch").oninput = ({ target }) =>
  change({ stretch: { [plane.stretchKey]: target.checked }, ranges: { [plane.rangeKey]: null } });
for (const input of ENDS) {
  input.onchange = () => change({ ranges: { [plane.rangeKey]: ENDS.map((end) => end.valueAsNumber) } });
}

export function showSettings(described, measured) {
  const chosen = choices();
  for (const name of ["model", ...CONTROLS, ...OUTPUT, "quality"]) fill(element(name), chosen[name] ?? "");
  for (const name of CONTROLS) {
    write(element(name).previousElementSibling, (element(name).ariaValueText = chosen[name].toFixed(2)));
  }
  write(element("noise"), measured ? `σ ${rounded(measured.noise)}` : "–");
  write(element("target"), state.next.error ?? state.next.target);
  element("target").classList.toggle("failed", "error" in state.next);
  write(element("command"), state.next.command ?? "");

  element("display").disabled = !(plane = described);
  if (!plane) return ENDS.forEach((input) => fill(input, ""));
  const byHand = chosen.ranges[plane.rangeKey];
  element("chroma").disabled = !plane.hasChroma;
  element("neighbours").parentElement.hidden = !plane.hasNeighbours;
  if (measured) element("neighbours").disabled = !measured.takesNeighbours;
  element("neighbours").checked = chosen.neighbours && !element("neighbours").disabled;
  element("stretch").checked = !byHand && (chosen.stretch[plane.stretchKey] ?? plane.stretched);
  ENDS.forEach((input, end) => fill(input, (byHand ?? plane.range)[end]));
}

element("copy").onclick = async () => {
  await navigator.clipboard.writeText(element("command").textContent);
  write(element("copy"), "Copied");
  setTimeout(() => write(element("copy"), "Copy"), 1500);
};
