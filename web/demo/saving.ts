// Saves an output as a file.
import type { Tensor } from "weft-gpu";
import { element } from "./dom.js";
import { elementAt } from "./elements.js";

/** In NumPy's .npy format, version 1. NumPy has no bfloat16, which becomes float32. */
export function toNpy(tensor: Tensor): Blob {
  const { dtype, shape } = tensor;
  const widened = () => Float32Array.from(tensor.data.keys(), (i) => Number(elementAt(tensor, i)));
  const data = dtype === "bfloat16" ? widened() : tensor.data;
  const type = `<${dtype === "bfloat16" ? "f" : dtype[0]}${data.BYTES_PER_ELEMENT}`;
  const axes = shape.map((extent) => `${extent},`).join(" ");
  const fields = `{'descr': '${type}', 'fortran_order': False, 'shape': (${axes})}`;
  // The elements start at a multiple of 64 bytes, after the 10 that lead to the header.
  const header = `${fields.padEnd(Math.ceil((fields.length + 11) / 64) * 64 - 11)}\n`;
  const start = [Uint8Array.of(0x93), "NUMPY", Uint8Array.of(1, 0), Uint16Array.of(header.length)];
  return new Blob([...start, header, data as BufferSource]);
}

export function toPng(canvas: HTMLCanvasElement): Promise<Blob> {
  return new Promise((resolve) => canvas.toBlob((blob) => resolve(blob as Blob)));
}

export function saveButton(name: string, extension: string, make: () => Blob | Promise<Blob>) {
  const onclick = async () => {
    const href = URL.createObjectURL(await make());
    element("a", { href, download: `${name}.${extension}` }).click();
    URL.revokeObjectURL(href);
  };
  return element("button", { type: "button", onclick }, `Save as .${extension}`);
}
