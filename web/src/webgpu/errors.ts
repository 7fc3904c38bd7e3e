// Catches WebGPU's asynchronous errors with error scopes.
import { type ErrorKind, messageOf, WeftError } from "../error.js";

const FILTERS: GPUErrorFilter[] = ["internal", "validation", "out-of-memory"];

/**
 * Runs `action` now, and gives any error that it causes as "`what`: cause". No error scope stays
 * open afterwards, since the device may be the caller's.
 */
export async function attempt(
  gpu: GPUDevice,
  what: string,
  action: () => void,
  kind: ErrorKind = "device",
): Promise<WeftError | undefined> {
  for (const filter of FILTERS) gpu.pushErrorScope(filter);
  let thrown: string | undefined;
  try {
    action();
  } catch (error) {
    thrown = messageOf(error);
  }
  // A scope fails to pop only when the device is gone, which `lost` reports.
  const [memory, ...others] = await Promise.all(
    FILTERS.map(() => gpu.popErrorScope().catch(() => null)),
  );
  const cause = memory?.message ?? thrown ?? others.find((error) => error)?.message;
  if (cause === undefined) return undefined;
  return new WeftError(memory ? "out-of-memory" : kind, `${what}: ${cause}`);
}
