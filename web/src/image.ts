// Works out how a picture fits a model's input, and converts it on the host.
import type { Size } from "./canvas.js";
import { refuse } from "./error.js";
import { type Image, rgbaOf, sizeOf } from "./pixels.js";
import { classOf, type DType, type ValueInfo } from "./tensor.js";

/**
 * A picture, stretched to the input's height and width where those are static. A float input gets
 * `(value * scale - mean) / std` for each value from 0 to 255; a uint8 input gets the value.
 */
export interface ImageInput {
  image: Image;
  /** By default the one whose channel axis the model declares as 1, 3 or 4, or names as such. */
  layout?: "nchw" | "nhwc";
  /** 1 / 255 by default. */
  scale?: number;
  /** One for all channels, or one for each. 0 by default. */
  mean?: number | readonly number[];
  /** One for all channels, or one for each. 1 by default. */
  std?: number | readonly number[];
  /**
   * What shows through a transparent picture, unless the input has four channels: a grey, or red,
   * green and blue, from 0 to 255. White by default, with a warning.
   */
  background?: number | readonly number[];
}

type Elements = ArrayBufferView & Record<number, number>;
type ElementsType = new (length: number) => Elements;

const ELEMENT_TYPES: Record<string, ElementsType | undefined> = {
  uint8: Uint8ClampedArray,
  float16: (globalThis as { Float16Array?: ElementsType }).Float16Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** A picture with all that its conversion needs. */
export interface Picture extends Size {
  image: Image;
  source: Size;
  dtype: DType;
  shape: number[];
  channels: number;
  isPlanar: boolean;
  /** For each channel, an element is `value * factor + offset`. */
  factors: number[];
  offsets: number[];
  backdrop: number[];
  /** Set if the caller should be told when the backdrop shows. */
  onTransparent?(): void;
}

export function isImage(value: unknown): value is Image {
  return ["ImageBitmap", "ImageData", "VideoFrame", "HTMLVideoElement"].includes(classOf(value));
}

function layoutOf(axes: (number | string)[]): "nchw" | "nhwc" {
  const isChannels = (axis: unknown) =>
    axis === 1 || axis === 3 || axis === 4 || /channel/i.test(String(axis));
  if (isChannels(axes.at(-3))) return "nchw";
  if (isChannels(axes.at(-1))) return "nhwc";
  return refuse("no axis of it has 1, 3 or 4 channels, so a picture needs a `layout`");
}

/** Asking the device costs a read-back, which the frames of a video are spared. */
function mayBeTransparent(image: Image): boolean {
  return "format" in image ? (image.format?.includes("A") ?? false) : !("videoWidth" in image);
}

function perChannel(name: string, given: number | readonly number[], channels: number): number[] {
  const values = typeof given === "number" ? Array(channels).fill(given) : Array.from(given ?? []);
  if (values.length !== channels || !values.every(Number.isFinite)) {
    refuse(`\`${name}\` must be a number, or one for each of ${channels} channels`);
  }
  return values;
}

export function describePicture(
  input: ImageInput,
  declared: ValueInfo,
  warn: (message: string) => void,
): Picture {
  const { image, scale = 1 / 255, mean = 0, std = 1, background = 255 } = input;
  if (!isImage(image)) {
    refuse(`an image is an ImageBitmap, ImageData, VideoFrame or video, not ${classOf(image)}`);
  }
  const source = sizeOf(image);
  if (source.width === 0) {
    refuse(
      "videoWidth" in image ? "the video has no frame yet" : `the ${classOf(image)} is closed`,
    );
  }
  const axes = declared.shape ?? ["", "", "", ""];
  if (axes.length !== 3 && axes.length !== 4) refuse("a picture needs three axes or four");
  const { dtype } = declared;
  if (!dtype || !ELEMENT_TYPES[dtype]) refuse(`a picture cannot be given as ${dtype}`);
  const isRaw = dtype === "uint8";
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
  const height = extent(isPlanar ? -2 : -3, source.height);
  const width = extent(isPlanar ? -1 : -2, source.width);
  if (![1, 3, 4].includes(channels)) refuse(`a picture has 1, 3 or 4 channels, not ${channels}`);
  const scales = perChannel("scale", scale, channels);
  const means = perChannel("mean", mean, channels);
  const deviations = perChannel("std", std, channels);
  if (deviations.includes(0)) refuse("`std` must not be zero");
  const backdrop = perChannel("background", background, 3);
  if (backdrop.some((value) => value < 0 || value > 255)) refuse("`background` is from 0 to 255");

  const shape = isPlanar ? [1, channels, height, width] : [1, height, width, channels];
  const onTransparent = () =>
    warn(
      `input '${declared.name}': the picture has transparency, so it is laid over white; ` +
        "`background` sets another colour",
    );
  const isTold = input.background === undefined && channels < 4 && mayBeTransparent(image);
  return {
    ...{ image, source, dtype, width, height, channels, isPlanar, backdrop },
    shape: shape.slice(-axes.length),
    factors: deviations.map((deviation, c) => (isRaw ? 1 : scales[c] / deviation)),
    offsets: deviations.map((deviation, c) => -means[c] / deviation),
    onTransparent: isTold ? onTransparent : undefined,
  };
}

export function pictureToArray(picture: Picture): ArrayBufferView {
  const { image, width, height, channels, isPlanar, factors, offsets, backdrop } = picture;
  const keepsAlpha = channels === 4;
  const rgba = rgbaOf(image, { width, height }, keepsAlpha);
  let showsBackdrop = false;
  const colour = (at: number, c: number) => {
    const alpha = rgba[at + 3];
    if (keepsAlpha || alpha === 255) return rgba[at + c];
    showsBackdrop = true;
    return (rgba[at + c] * alpha + backdrop[c] * (255 - alpha)) / 255;
  };
  const grey = (at: number) =>
    0.299 * colour(at, 0) + 0.587 * colour(at, 1) + 0.114 * colour(at, 2);
  const pixels = width * height;
  const data = new (ELEMENT_TYPES[picture.dtype] as ElementsType)(pixels * channels);
  for (let c = 0; c < channels; ++c) {
    for (let pixel = 0; pixel < pixels; ++pixel) {
      const value = channels === 1 ? grey(4 * pixel) : colour(4 * pixel, c);
      data[isPlanar ? c * pixels + pixel : pixel * channels + c] = value * factors[c] + offsets[c];
    }
  }
  if (showsBackdrop) picture.onTransparent?.();
  return data;
}
