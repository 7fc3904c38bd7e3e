import { makeContext, type Size } from "./canvas.js";
import { WeftError } from "./error.js";
import { classOf, type ValueInfo } from "./tensor.js";

/**
 * A picture, stretched to the input's height and width where those are static. A float input gets
 * `(value * scale - mean) / std` for each value from 0 to 255; a uint8 input gets the value.
 */
export interface ImageInput {
  image: ImageBitmap | ImageData;
  /** By default the one whose channel axis the model declares as 1, 3 or 4. */
  layout?: "nchw" | "nhwc";
  /** 1 / 255 by default. */
  scale?: number;
  /** One for all channels, or one for each. 0 by default. */
  mean?: number | readonly number[];
  /** One for all channels, or one for each. 1 by default. */
  std?: number | readonly number[];
}

type Elements = ArrayBufferView & Record<number, number>;
type ElementsType = new (length: number) => Elements;

const ELEMENT_TYPES: Record<string, ElementsType | undefined> = {
  uint8: Uint8ClampedArray,
  float16: (globalThis as { Float16Array?: ElementsType }).Float16Array,
  float32: Float32Array,
  float64: Float64Array,
};

export function isImage(value: unknown): value is ImageBitmap | ImageData {
  return classOf(value) === "ImageBitmap" || classOf(value) === "ImageData";
}

function refuse(cause: string): never {
  throw new WeftError("invalid-argument", cause);
}

function layoutOf(axes: (number | string)[]): "nchw" | "nhwc" {
  const isChannels = (axis: unknown) => axis === 1 || axis === 3 || axis === 4;
  if (isChannels(axes.at(-3))) return "nchw";
  if (isChannels(axes.at(-1))) return "nhwc";
  return refuse("no axis of it has 1, 3 or 4 channels, so a picture needs a `layout`");
}

function rgbaOf(image: ImageBitmap | ImageData, size: Size): Uint8ClampedArray {
  const contextOf = ({ width, height }: Size) =>
    makeContext("2d", { width, height }, { willReadFrequently: true });
  let source: CanvasImageSource;
  if ("data" in image) {
    const fits = image.width === size.width && image.height === size.height;
    if (fits && classOf(image.data) === "Uint8ClampedArray") return image.data;
    const original = contextOf(image);
    original.putImageData(image, 0, 0);
    source = original.canvas;
  } else {
    source = image;
  }
  const context = contextOf(size);
  context.imageSmoothingQuality = "high";
  context.drawImage(source, 0, 0, size.width, size.height);
  return context.getImageData(0, 0, size.width, size.height).data;
}

function perChannel(name: string, given: number | readonly number[], channels: number): number[] {
  const values = typeof given === "number" ? Array<number>(channels).fill(given) : [...given];
  if (values.length !== channels || !values.every(Number.isFinite)) {
    refuse(`\`${name}\` must be a number, or one for each of ${channels} channels`);
  }
  return values;
}

export function imageToArray(
  input: ImageInput,
  declared: ValueInfo,
): { shape: number[]; data: ArrayBufferView } {
  const { image, scale = 1 / 255, mean = 0, std = 1 } = input;
  if (!isImage(image)) refuse(`an image is an ImageBitmap or ImageData, not ${classOf(image)}`);
  if (image.width === 0) refuse("the ImageBitmap is closed");
  const axes = declared.shape ?? ["", "", "", ""];
  if (axes.length !== 3 && axes.length !== 4) refuse("a picture needs three axes or four");
  const type = ELEMENT_TYPES[declared.dtype ?? ""];
  if (!type) refuse(`a picture cannot be given as ${declared.dtype}`);
  const isRaw = declared.dtype === "uint8";
  if (isRaw && (input.scale ?? input.mean ?? input.std) !== undefined) {
    refuse("a uint8 picture takes no `scale`, `mean` or `std`");
  }

  const layout = input.layout ?? layoutOf(axes);
  if (layout !== "nchw" && layout !== "nhwc") refuse(`there is no layout '${layout}'`);
  const isPlanar = layout === "nchw";
  const extent = (axis: number, otherwise: number) => {
    const size = axes.at(axis);
    return typeof size === "number" ? size : otherwise;
  };
  const channels = extent(isPlanar ? -3 : -1, 3);
  const height = extent(isPlanar ? -2 : -3, image.height);
  const width = extent(isPlanar ? -1 : -2, image.width);
  if (![1, 3, 4].includes(channels)) refuse(`a picture has 1, 3 or 4 channels, not ${channels}`);
  const scales = perChannel("scale", scale, channels);
  const means = perChannel("mean", mean, channels);
  const deviations = perChannel("std", std, channels);
  if (deviations.includes(0)) refuse("`std` must not be zero");

  const rgba = rgbaOf(image, { width, height });
  const grey = (at: number) => 0.299 * rgba[at] + 0.587 * rgba[at + 1] + 0.114 * rgba[at + 2];
  const pixels = width * height;
  const data = new type(pixels * channels);
  for (let c = 0; c < channels; ++c) {
    for (let pixel = 0; pixel < pixels; ++pixel) {
      const value = channels === 1 ? grey(4 * pixel) : rgba[4 * pixel + c];
      data[isPlanar ? c * pixels + pixel : pixel * channels + c] = isRaw
        ? value
        : (value * scales[c] - means[c]) / deviations[c];
    }
  }
  const shape = isPlanar ? [1, channels, height, width] : [1, height, width, channels];
  return { shape: shape.slice(-axes.length), data };
}
