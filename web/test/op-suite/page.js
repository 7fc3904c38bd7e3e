// Runs op_suite.wasm on the package's own devices. GoogleTest prints to the console.
import { FULL } from "../../src/modules.ts";
import { chooseDevice, openBackend } from "../../src/open-backend.ts";
import { Wasm } from "../../src/wasm.ts";

export async function runSuite(device, filter) {
  const wasm = await Wasm.create(FULL, "/build/op_suite.wasm");
  const listener = { onFinished() {}, onProgress() {}, onFailure: console.error };
  const { info } = openBackend(await chooseDevice(device), wasm, listener);
  const [text] = wasm.block([new TextEncoder().encode(`${filter}\0`)]);
  return { backend: info.backend, passed: await wasm.exports._weft_run_tests(text) };
}
