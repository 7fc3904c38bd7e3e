// Makes a context on a new canvas. Some browsers have OffscreenCanvas, but not every context on it.
import { WeftError } from "./error.js";

export function makeContext(type: "2d", size: Size, options: object): CanvasRenderingContext2D;
export function makeContext(type: "webgl2", size: Size, options: object): WebGL2RenderingContext;
export function makeContext(type: "2d" | "webgl2", size: Size, options: object): unknown {
  const context =
    (globalThis.OffscreenCanvas &&
      new OffscreenCanvas(size.width, size.height).getContext(type, options)) ??
    (globalThis.document &&
      Object.assign(document.createElement("canvas"), size).getContext(type, options));
  if (!context) throw new WeftError("device", `no canvas here gives a '${type}' context`);
  return context;
}

export interface Size {
  width: number;
  height: number;
}
