// Catches WebGPU's asynchronous errors with error scopes.
import { type ErrorKind, messageOf, WeftError } from "../error.js";

const FILTERS: GPUErrorFilter[] = ["internal", "validation", "out-of-memory"];

/**
 * Collects the errors of all that is done on the device until `close`. Close it before the caller's
 * code runs again, since the device may be theirs.
 */
export class ErrorScope {
  readonly #gpu: GPUDevice;
  #thrown?: string;

  constructor(gpu: GPUDevice) {
    this.#gpu = gpu;
    for (const filter of FILTERS) gpu.pushErrorScope(filter);
  }

  run(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.#thrown ??= messageOf(error);
    }
  }

  /** Gives any error as "`what`: cause". */
  async close(what: string, kind: ErrorKind = "device"): Promise<WeftError | undefined> {
    // A scope fails to pop only when the device is gone, which `lost` reports.
    const [memory, ...others] = await Promise.all(
      FILTERS.map(() => this.#gpu.popErrorScope().catch(() => null)),
    );
    const cause = memory?.message ?? this.#thrown ?? others.find((error) => error)?.message;
    if (cause === undefined) return undefined;
    return new WeftError(memory ? "out-of-memory" : kind, `${what}: ${cause}`);
  }
}

/** Runs `action` now, in a scope of its own. */
export function attempt(gpu: GPUDevice, what: string, action: () => void, kind?: ErrorKind) {
  const scope = new ErrorScope(gpu);
  scope.run(action);
  return scope.close(what, kind);
}
