// The inputs of a model that the user opened.
import type { Input, ValueInfo } from "weft-gpu";
import { context2d, element, note } from "./dom.js";
import { type Filling, fill } from "./elements.js";
import * as format from "./format.js";
import { channelAxis } from "./pictures.js";

const MOST_ELEMENTS = 2 ** 27;
const FILLINGS = { random: "Random", ones: "Ones", zeros: "Zeros" };
const PICTURE_SCALES = {
  "Picture, 0 to 1": {},
  "Picture, ImageNet": { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] },
  "Picture, -1 to 1": { mean: 0.5, std: 0.5 },
  "Picture, 0 to 255": { scale: 1 },
};

function scalesFor(input: ValueInfo): Record<string, object> {
  const axis = channelAxis(input);
  if (axis === undefined) return {};
  if (input.dtype === "uint8") return { Picture: {} };
  const scales = Object.entries(PICTURE_SCALES);
  const channels = input.shape?.at(axis);
  const isColour = channels === 3 || typeof channels === "string";
  return Object.fromEntries(scales.filter(([name]) => isColour || !name.includes("ImageNet")));
}

/** What a dynamic axis starts as. */
function usualSize(input: ValueInfo, axis: number): number {
  const [channels, fromEnd] = [channelAxis(input), axis - (input.shape?.length ?? 0)];
  if (channels === undefined || fromEnd === -4) return axis === 0 ? 1 : 16;
  return fromEnd === channels ? 3 : 224;
}

function labelled(text: Node | string, control: HTMLElement): HTMLElement {
  return element("label", { className: "row" }, text, control);
}

class Field {
  readonly input: ValueInfo;
  readonly view: HTMLElement;
  readonly #sizes: (number | HTMLInputElement)[];
  readonly #scales: Record<string, object>;
  readonly #choice = element("select");
  readonly #preview = element("canvas", { hidden: true, ariaLabel: "The picture" });
  #image?: ImageBitmap;

  constructor(input: ValueInfo, sizes: (number | HTMLInputElement)[], onPicture: () => void) {
    this.input = input;
    this.#sizes = sizes;
    this.#scales = scalesFor(input);
    for (const [value, text] of Object.entries(FILLINGS)) this.#choice.add(new Option(text, value));
    this.view = element(
      "fieldset",
      {},
      element("legend", {}, element("h3", {}, input.name)),
      element("code", { className: "quiet" }, format.type(input.dtype, input.shape)),
      labelled("Values", this.#choice),
    );
    if (!this.takesPictures) return;
    const onclick = onPicture;
    const button = element("button", { type: "button", onclick }, "Choose or drop a picture…");
    this.view.append(button, this.#preview);
  }

  get takesPictures(): boolean {
    return Object.keys(this.#scales).length > 0;
  }

  setPicture(image: ImageBitmap): void {
    const names = Object.keys(this.#scales);
    if (!this.#image) for (const name of names) this.#choice.add(new Option(name));
    if (!names.includes(this.#choice.value)) {
      this.#choice.value = names.find((name) => name.includes("ImageNet")) ?? names[0];
    }
    this.#image = image;
    Object.assign(this.#preview, { hidden: false, width: image.width, height: image.height });
    context2d(this.#preview).drawImage(image, 0, 0);
  }

  async value(): Promise<Input> {
    const { name, dtype } = this.input;
    if (!dtype || !this.input.shape) throw new Error(`input '${name}' has no declared shape`);
    const shape = this.#sizes.map((size) => (typeof size === "number" ? size : size.valueAsNumber));
    const count = shape.reduce((product, extent) => product * extent, 1);
    if (!shape.every((extent) => Number.isInteger(extent) && extent >= 0)) {
      throw new Error(`the sizes of input '${name}' must be whole numbers`);
    }
    if (count > MOST_ELEMENTS) {
      throw new Error(`input '${name}' would have ${count} elements, too many for this page`);
    }
    const scale = this.#scales[this.#choice.value];
    if (!scale || !this.#image) {
      return { dtype, shape, data: fill(dtype, count, this.#choice.value as Filling) };
    }
    const axis = channelAxis(this.input) ?? -3;
    if (typeof this.input.shape.at(axis) === "string" && shape.at(axis) !== 3) {
      throw new Error(`a picture gives input '${name}' 3 channels, not ${shape.at(axis)}`);
    }
    const [resizeHeight, resizeWidth] = shape.slice(axis === -3 ? -2 : -3);
    const size = { resizeHeight, resizeWidth, resizeQuality: "high" } as const;
    const layout = axis === -3 ? "nchw" : "nhwc";
    return { image: await createImageBitmap(this.#image, size), layout, ...scale };
  }
}

export class Form {
  readonly views: HTMLElement[];
  readonly #fields: Field[];
  /** Axes of one name have one size. */
  readonly #axes = new Map<string, HTMLInputElement>();
  #chosen?: Field;

  /** `onPicture` asks the user for a picture, which then comes to `setPicture`. */
  constructor(inputs: readonly ValueInfo[], onPicture: () => void) {
    this.#fields = inputs.map((input) => {
      const sizes = (input.shape ?? []).map((_, axis) => this.#size(input, axis));
      const field: Field = new Field(input, sizes, () => {
        this.#chosen = field;
        onPicture();
      });
      return field;
    });
    this.views = this.#fields.map(({ view }) => view);
    if (inputs.length === 0) this.views.push(note("This model has no inputs."));
    if (this.#axes.size === 0) return;
    const rows = [...this.#axes].map(([name, box]) => labelled(element("code", {}, name), box));
    const legend = element("legend", {}, element("h3", {}, "Dynamic axes"));
    this.views.push(element("fieldset", {}, legend, ...rows));
  }

  setPicture(image: ImageBitmap): void {
    const field = this.#chosen ?? this.#fields.find(({ takesPictures }) => takesPictures);
    if (!field) throw new Error("no input of this model looks like a picture");
    field.setPicture(image);
  }

  async values(): Promise<Record<string, Input>> {
    const entries = this.#fields.map(async (field) => [field.input.name, await field.value()]);
    return Object.fromEntries(await Promise.all(entries));
  }

  #size(input: ValueInfo, axis: number): number | HTMLInputElement {
    const declared = input.shape?.[axis];
    if (typeof declared === "number") return declared;
    const name = declared || `${input.name}, axis ${axis}`;
    const value = String(usualSize(input, axis));
    const box =
      this.#axes.get(name) ?? element("input", { type: "number", min: "0", required: true, value });
    this.#axes.set(name, box);
    return box;
  }
}
