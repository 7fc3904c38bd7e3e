// Recognises the tensors that are pictures, and draws them.
import type { Tensor, ValueInfo } from "weft-gpu";
import { context2d, element } from "./dom.js";

const SMALLEST_DRAWN_SIDE = 8;

/** The place of the channel axis, counted from the end, if the value looks like one picture. */
export function channelAxis({ dtype, shape }: Omit<ValueInfo, "name">): -3 | -1 | undefined {
  if (!shape || !/^(float|uint8)/.test(dtype ?? "")) return undefined;
  const isStatic = (axis: number | string) => typeof axis === "number";
  const isChannels = (axis: unknown) => /^[134]$|channel/i.test(String(axis));
  const found = ([-3, -1] as const).find((axis) => isChannels(shape.at(axis)));
  // Three axes that start with 1 are as likely a batch of sequences.
  if (shape.length === 3) return shape[0] === 1 && !shape.every(isStatic) ? undefined : found;
  if (shape.length !== 4 || (isStatic(shape[0]) && shape[0] !== 1)) return undefined;
  return found ?? (shape.slice(1).some(isStatic) ? undefined : -3);
}

/** The values that are drawn as black and as white: a usual range if all fit it, else their own. */
function rangeOf({ dtype }: Tensor, least: number, most: number): [number, number] {
  if (dtype === "uint8") return [0, 255];
  return least >= 0 && most <= 1 ? [0, 1] : [least, most];
}

/** Gives nothing unless the tensor looks like a picture. `values` are its elements. */
export function drawn(tensor: Tensor, values: Float64Array, least: number, most: number) {
  const axis = channelAxis(tensor);
  if (axis === undefined) return undefined;
  const [a, b, c] = tensor.shape.slice(-3);
  const [channels, height, width] = axis === -3 ? [a, b, c] : [c, a, b];
  if (Math.min(height, width) < SMALLEST_DRAWN_SIDE) return undefined;
  const [black, white] = rangeOf(tensor, least, most);
  const [pixelStride, channelStride] = axis === -3 ? [1, height * width] : [channels, 1];
  const image = new ImageData(width, height);
  for (let i = 0; i < image.data.length; ++i) {
    const [pixel, channel] = [i >> 2, i & 3];
    const value = values[pixel * pixelStride + (channel % channels) * channelStride];
    image.data[i] = channel === 3 && channels < 4 ? 255 : (255 * (value - black)) / (white - black);
  }
  const canvas = element("canvas", { width, height, ariaLabel: "The output as a picture" });
  context2d(canvas).putImageData(image, 0, 0);
  return { canvas, black, white };
}
