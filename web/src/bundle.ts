// What weft.js exports: the public API, and the parts that llm.js imports from it. So a page has
// one class of errors and one shared device. The package's types declare only the former.
export { messageOf, refuse } from "./error.js";
export { isUrl, locate, nameOf } from "./files/source.js";
export * from "./index.js";
export { Instance } from "./instance.js";
export { withSession } from "./loading.js";
export { chooseDevice, openBackend } from "./open-backend.js";
export { toError, Wasm } from "./wasm.js";
