// The two WebAssembly modules that run ONNX models.
import createCore from "weft-core-loader";
import createFull from "weft-loader";
import type { ModuleFile } from "./wasm.js";

export const FULL: ModuleFile = {
  name: "weft.wasm",
  loader: createFull,
  urls: () => [
    new URL("./weft.wasm", import.meta.url),
    new URL("weft-gpu/weft.wasm", import.meta.url),
  ],
};

/** The smaller one, which lacks WebGL2 and the rarer ops. */
export const CORE: ModuleFile = {
  name: "weft-core.wasm",
  loader: createCore,
  urls: () => [
    new URL("./weft-core.wasm", import.meta.url),
    new URL("weft-gpu/weft-core.wasm", import.meta.url),
  ],
};
