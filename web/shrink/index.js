// Rewrites the linked module so that it gzips a tenth smaller. What it computes stays the same.
import { readModule, renumbering, writeModule } from "./binary.js";
import { alignFramePointer, dropStackResets, padLocals } from "./frames.js";
import { orderBySimilarity } from "./order.js";

/** `symbols` is Emscripten's map of the functions, in lines of `INDEX:NAME`. */
export function shrink(bytes, symbols) {
  const module = readModule(bytes);
  for (const body of module.functions) {
    dropStackResets(body);
    alignFramePointer(body);
    padLocals(body);
  }
  module.functions = orderBySimilarity(module);
  const shrunk = writeModule(module);
  if (!WebAssembly.validate(shrunk)) throw new Error("the rewritten module is not valid");
  const renumber = renumbering(module);
  return { bytes: shrunk, symbols: symbols.replace(/^\d+/gm, (index) => renumber(Number(index))) };
}
