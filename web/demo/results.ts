import type { Profile, Tensor } from "weft-gpu";
import { barChart, element, note } from "./dom.js";
import { elementAt } from "./elements.js";
import * as format from "./format.js";
import { drawn } from "./pictures.js";
import { saveButton, toNpy, toPng } from "./saving.js";

const SHOWN_ELEMENTS = 12;
const SHOWN_LARGEST = 5;
const SHOWN_KERNELS = 12;

export function digitOf({ data }: Tensor): string {
  const chances = [...data].map(Number);
  return String(chances.indexOf(Math.max(...chances)));
}

export function digitView(probabilities: Tensor): HTMLElement[] {
  const chances = [...probabilities.data].map(Number);
  const best = Math.max(...chances);
  const verdict = element(
    "p",
    { className: "verdict", ariaLive: "polite" },
    element("strong", {}, digitOf(probabilities)),
    element("span", { className: "quiet" }, `with probability ${format.percent(best)}`),
  );
  const bars = chances.map((value, digit) => ({
    label: String(digit),
    value,
    amount: format.percent(value),
  }));
  return [verdict, barChart(bars, 1)];
}

/** The largest elements of a vector, such as the scores of classes. A bar starts at `floor`. */
function largest(values: Float64Array, floor: number): HTMLElement {
  const order = Uint32Array.from(values.keys()).sort((a, b) => values[b] - values[a]);
  const bars = [...order.subarray(0, SHOWN_LARGEST)].map((index) => ({
    label: `index ${index}`,
    value: values[index] - floor,
    amount: format.number(values[index]),
  }));
  return barChart(bars);
}

function firstElements(tensor: Tensor): HTMLElement {
  const { length } = tensor.data;
  const first = Array.from({ length: Math.min(length, SHOWN_ELEMENTS) }, (_, i) =>
    format.number(elementAt(tensor, i)),
  );
  const text = first.join(", ") + (length > SHOWN_ELEMENTS ? ", …" : "");
  return element("p", { className: "values" }, element("code", {}, text));
}

function contentViews(name: string, tensor: Tensor): HTMLElement[] {
  const { length } = tensor.data;
  if (length <= SHOWN_LARGEST) return length === 0 ? [] : [firstElements(tensor)];
  const values = new Float64Array(length).map((_, i) => Number(elementAt(tensor, i)));
  const least = values.reduce((a, b) => Math.min(a, b));
  const most = values.reduce((a, b) => Math.max(a, b));
  const mean = values.reduce((a, b) => a + b) / length;
  const [from, to, middle] = [least, most, mean].map(format.number);
  const summary = note(`From ${from} to ${to}, mean ${middle}.`);
  const picture = drawn(tensor, values, least, most);
  if (picture) {
    const { canvas, black, white } = picture;
    const scale = note(`Black is ${format.number(black)}, and white ${format.number(white)}.`);
    return [canvas, summary, scale, saveButton(name, "png", () => toPng(canvas))];
  }
  if (tensor.shape.at(-1) !== length || length > 2 ** 18) return [firstElements(tensor), summary];
  // A masked score is minus infinity.
  const floor = values.reduce((a, b) => (Number.isFinite(b) ? Math.min(a, b) : a), 0);
  return [firstElements(tensor), summary, largest(values, floor)];
}

export function outputView(name: string, tensor: Tensor): HTMLElement {
  return element(
    "div",
    { className: "output" },
    element("h3", {}, name),
    element("code", { className: "quiet" }, format.type(tensor.dtype, tensor.shape)),
    ...contentViews(name, tensor),
    saveButton(name, "npy", () => toNpy(tensor)),
  );
}

export function figureViews(figures: Record<string, string>): HTMLElement[] {
  return Object.entries(figures).map(([name, value]) =>
    element("div", {}, element("dt", { className: "quiet" }, name), element("dd", {}, value)),
  );
}

export function kernelViews({ kernels, history }: Profile, runs: number): HTMLElement[] {
  if (kernels.length === 0) return [note("This model needs no kernels.")];
  const totalMs = (some: typeof kernels) => some.reduce((sum, { totalMs }) => sum + totalMs, 0);
  const total = totalMs(kernels);
  if (total === 0) return [note("These kernels are too short for the browser's coarse timer.")];
  const amount = (ms: number) =>
    `${format.milliseconds(ms / runs)} · ${Math.round((100 * ms) / total)}%`;
  const bars = kernels.slice(0, SHOWN_KERNELS).map(({ name, count, totalMs }) => {
    const nodes = new Set(history.flatMap((run) => (run.name === name ? run.sources : [])));
    const label = element("code", {}, count > runs ? `${name} ×${Math.round(count / runs)}` : name);
    return { label, detail: [...nodes].join(", "), value: totalMs, amount: amount(totalMs) };
  });
  const caption =
    `${format.milliseconds(total / runs)} on the device's clock` +
    (runs > 1 ? `, as the mean of ${runs} runs` : "") +
    ". Under each kernel are the ONNX nodes that were fused into it.";
  const views = [note(caption), barChart(bars)];
  const rest = kernels.slice(SHOWN_KERNELS);
  if (rest.length > 0) views.push(note(`And ${rest.length} more: ${amount(totalMs(rest))}`));
  return views;
}
