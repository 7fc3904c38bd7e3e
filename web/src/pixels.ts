// Reads a picture's pixels at a given size, by way of a canvas.
import { makeContext, type Size } from "./canvas.js";
import { classOf } from "./tensor.js";

export type Image = ImageBitmap | ImageData | VideoFrame | HTMLVideoElement;

/** Zero if the picture is closed, or a video has no frame. */
export function sizeOf(image: Image): Size {
  if ("displayWidth" in image) return { width: image.displayWidth, height: image.displayHeight };
  if (!("videoWidth" in image)) return { width: image.width, height: image.height };
  const hasFrame = image.readyState >= image.HAVE_CURRENT_DATA;
  return { width: hasFrame ? image.videoWidth : 0, height: image.videoHeight };
}

/** A canvas multiplies colours by their alpha, which in 8 bits wipes out those of faint pixels. */
type ColourType = "unorm8" | "float16";

function draw(image: Image, size: Size, colorType: ColourType) {
  const contextOf = ({ width, height }: Size) =>
    makeContext("2d", { width, height }, { willReadFrequently: true, colorType });
  const original = contextOf(sizeOf(image));
  // Resized directly, a bitmap that is not premultiplied bleeds its transparent pixels' colours.
  if ("data" in image) original.putImageData(image, 0, 0);
  else original.drawImage(image, 0, 0);
  const context = contextOf(size);
  context.imageSmoothingQuality = "high";
  context.drawImage(original.canvas, 0, 0, size.width, size.height);
  return context.getImageData(0, 0, size.width, size.height).data;
}

/**
 * The picture as 8-bit sRGB and alpha, not premultiplied. Without `keepsAlpha`, a colour is only as
 * precise as laying it over a background needs.
 */
export function rgbaOf(image: Image, size: Size, keepsAlpha: boolean): Uint8ClampedArray {
  if (!("data" in image)) return draw(image, size, keepsAlpha ? "float16" : "unorm8");
  const { data, width, height, colorSpace = "srgb" } = image;
  const isPlain = colorSpace === "srgb" && classOf(data) === "Uint8ClampedArray";
  if (isPlain && width === size.width && height === size.height) return data;
  const rgba = draw(image, size, "unorm8");
  if (!keepsAlpha) return rgba;

  // Resized apart from their alpha, colours survive where the picture is transparent.
  const isAlpha = (index: number) => index % 4 === 3;
  const opaque = data.map((value, i) => (isAlpha(i) ? 255 : value));
  const colours = draw(new ImageData(opaque, width, height, image), size, "unorm8");
  return colours.map((value, i) => (isAlpha(i) ? rgba[i] : value));
}
