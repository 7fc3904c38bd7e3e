// Takes a GGUF model from its source into a session: opens the device, the module and the files.
import loader from "weft-llm-loader";
import type { DeviceInfo } from "../backend.js";
import { refuse, WeftError } from "../error.js";
import type { Opener } from "../files/open.js";
import { isUrl, locate, nameOf, type Source } from "../files/source.js";
import { chooseDevice, openBackend } from "../open-backend.js";
import { type ModuleFile, Wasm } from "../wasm.js";
import { type LanguageModelOptions, loadParameters } from "./options.js";
import type { LanguageModelInfo, LanguageSession } from "./session.js";

const MODULE: ModuleFile = {
  name: "weft-llm.wasm",
  loader,
  urls: () => [
    new URL("./weft-llm.wasm", import.meta.url),
    new URL("weft-gpu/weft-llm.wasm", import.meta.url),
  ],
};

async function openDevice(session: LanguageSession, options: LanguageModelOptions) {
  const { device = "auto", wasmUrl } = options;
  if (String(device) === "webgl2") {
    throw new WeftError("unsupported", "language models need WebGPU, and do not run on WebGL2");
  }
  const chosen = await chooseDevice(device === "auto" ? "webgpu" : device);
  session.hold(chosen);
  const wasm = await Wasm.create(MODULE, wasmUrl);
  return session.open(wasm, (listener) => openBackend(chosen, wasm, listener));
}

/** The further files of a split model, which lie beside the first one's URL. */
function laterSplits(session: LanguageSession, first: Source): Promise<Source>[] {
  if (!isUrl(first) || /^(blob|data):/i.test(String(first))) return [];
  const names = session.call<string[]>("later_splits", nameOf(first));
  return names.map((name) => locate(decodeURIComponent(name.replace(/.*\//s, "")), first));
}

/** Leaves the device at work on the weights and the kernels. */
export async function loadInto(
  session: LanguageSession,
  sources: readonly Source[],
  options: LanguageModelOptions,
  opener: Opener,
): Promise<[DeviceInfo, LanguageModelInfo]> {
  if (sources.length === 0) refuse("the list of files is empty");
  const parameters = loadParameters(options);
  const opening = openDevice(session, options);
  const add = async (source: Source) => {
    const [file] = await Promise.all([opener.open(source, true), opening]);
    await session.addFile(nameOf(source), file);
  };
  await Promise.all(sources.map(add));
  if (sources.length === 1) {
    await Promise.all(laterSplits(session, sources[0]).map(async (split) => add(await split)));
  }
  const info = session.call<LanguageModelInfo>("load", nameOf(sources[0]), ...parameters);
  await session.generateKernels();
  return [await opening, info];
}
