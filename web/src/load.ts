// Takes a model from its source into a session: picks the device and the module, and hands over the
// files. On WebGPU only small tensors enter the module's memory.
import type { DeviceChoice, DeviceInfo } from "./backend.js";
import type { ModelFile } from "./files/file.js";
import type { Opener } from "./files/open.js";
import { OWN_FILE, readSkeleton } from "./files/skeleton.js";
import { type ExternalData, locate, nameOf, type Source } from "./files/source.js";
import type { Precision } from "./loading.js";
import { CORE, FULL } from "./modules.js";
import { chooseDevice, openBackend } from "./open-backend.js";
import type { Session, SizeRange } from "./session.js";
import type { ModelInfo } from "./tensor.js";
import { Wasm } from "./wasm.js";
import { subgroupLimits } from "./webgpu/subgroups.js";

/** The importer may need the elements of a tensor up to this size, such as a table of shapes. */
const MOST_RESIDENT_BYTES = 16 << 10;
/** As `kSignatureBytes`. */
const SIGNATURE_BYTES = 128;

interface ExternalTensor {
  location: string;
  offset: number;
  length: number;
}

export interface LoadSettings {
  device: DeviceChoice;
  precision: Precision;
  sizeRanges: Record<string, SizeRange>;
  externalData?: ExternalData;
  wasmUrl?: string | URL;
  opener: Opener;
}

function inspect(wasm: Wasm, name: string, pieces: Uint8Array[]) {
  const block = wasm.block(pieces);
  type Inspection = { isSupported: boolean; externalTensors: ExternalTensor[] };
  return { wasm, block, ...wasm.call<Inspection>("inspect", name, ...block) };
}

async function addFile(
  session: Session,
  location: string,
  file: ModelFile,
  resident: ExternalTensor[],
) {
  const [head, ...parts] = await Promise.all([
    file.read(0, SIGNATURE_BYTES),
    ...resident.map(({ offset, length }) => file.read(offset, length)),
  ]);
  session.addFile(
    location,
    file,
    head,
    resident.map(({ offset }, i) => [offset, parts[i]]),
  );
}

export async function loadInto(
  session: Session,
  source: Source,
  settings: LoadSettings,
): Promise<[DeviceInfo, ModelInfo]> {
  const { opener, wasmUrl } = settings;
  const name = nameOf(source);
  const start = async () => {
    const chosen = await chooseDevice(settings.device);
    session.hold(chosen);
    const usesMatrices = (gpu: GPUDevice) =>
      settings.precision === "f16" && subgroupLimits(gpu).subgroupMatrixSide > 0;
    const mayUseCore = chosen.gpu && !usesMatrices(chosen.gpu) && wasmUrl === undefined;
    const core = mayUseCore ? await Wasm.create(CORE).catch(() => undefined) : undefined;
    return { chosen, core, first: core ?? (await Wasm.create(FULL, wasmUrl)) };
  };
  const [{ chosen, core, first }, file] = await Promise.all([start(), opener.open(source)]);
  // The WebGL2 device writes textures from the module's memory, and cannot wait for a file.
  const mostResident = chosen.gpu ? MOST_RESIDENT_BYTES : Number.POSITIVE_INFINITY;
  const pieces = await readSkeleton(file, mostResident);
  let inspection = inspect(first, name, pieces);
  if (core && !inspection.isSupported) inspection = inspect(await Wasm.create(FULL), name, pieces);
  pieces.length = 0;
  const { wasm, block, isSupported, externalTensors } = inspection;
  const device = session.open(wasm, (listener) => openBackend(chosen, wasm, listener));
  if (device.fallbackReason) session.warn(`using WebGL2, as ${device.fallbackReason}`);

  const locations = new Set(externalTensors.map(({ location }) => location));
  const add = async (location: string) => {
    const own =
      location === OWN_FILE
        ? file
        : await opener.open(await locate(location, source, settings.externalData), true);
    const isResident = (each: ExternalTensor) =>
      each.location === location && each.length <= mostResident;
    await addFile(session, location, own, isSupported ? externalTensors.filter(isResident) : []);
  };
  await Promise.all(Array.from(locations, add));
  session.declareRanges(settings.sizeRanges);
  return [device, await session.load(name, block, settings.precision)];
}
