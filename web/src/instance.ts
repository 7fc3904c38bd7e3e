// A WebAssembly instance with its device. Each model has its own, since dropping an instance is the
// only way to give WebAssembly's memory back.
import type { Backend, DeviceInfo } from "./backend.js";
import { messageOf, WeftError } from "./error.js";
import type { Listener } from "./listener.js";
import type { ChosenDevice } from "./open-backend.js";
import type { Progress } from "./reports.js";
import type { Parameter, Wasm } from "./wasm.js";

export interface Observers {
  onProgress(progress: Progress): void;
  onWarning(message: string): void;
}

/** What any module may emit during a call. */
type Notice = { type: "progress"; value: Progress } | { type: "warning"; value: string };

/** `Event` is what else the module emits. */
export abstract class Instance<Event extends { type: "output" | "finished" | "failed" } = never> {
  protected backend?: Backend;
  protected closedBy?: WeftError;
  readonly #observers: Observers;
  readonly #warnings = new Set<string>();
  #wasm?: Wasm;
  #chosen?: ChosenDevice;

  /** The observers are called from within the module, and must not throw or use the instance. */
  constructor(observers: Observers) {
    this.#observers = observers;
  }

  /** The instance releases `chosen` when it closes. */
  hold(chosen: ChosenDevice): void {
    if (this.closedBy) chosen.release?.();
    else this.#chosen = chosen;
    this.throwIfClosed();
  }

  open(wasm: Wasm, openBackend: (listener: Listener) => Backend): DeviceInfo {
    this.throwIfClosed();
    wasm.exports.onEvent = (json) => this.#receive(wasm.json(json), wasm);
    this.backend = openBackend({
      onFinished: () => this.poll(),
      onFailure: (error) => this.close(error),
      onProgress: this.#observers.onProgress,
    });
    this.#wasm = wasm;
    return { ...this.backend.info, hasTimestamps: this.call("has_timestamps") };
  }

  /** Frees everything. Pending work and all later calls fail with the first `reason`. */
  close(reason: WeftError): void {
    if (this.closedBy) return;
    this.closedBy = reason;
    this.backend?.close(reason);
    this.#chosen?.release?.();
    this.#wasm = this.backend = this.#chosen = undefined;
    this.failPending(reason);
  }

  throwIfClosed(): void {
    if (this.closedBy) throw this.closedBy;
  }

  /** Passes on each distinct warning once. */
  readonly warn = (message: string): void => {
    if (!this.#warnings.has(message)) this.#observers.onWarning(message);
    this.#warnings.add(message);
  };

  call<T = void>(name: string, ...parameters: Parameter[]): T {
    return this.use((wasm) => wasm.call(name, ...parameters));
  }

  protected use<T>(action: (wasm: Wasm) => T): T {
    if (!this.#wasm) throw this.closedBy;
    const device = this.backend?.webgpu?.device;
    try {
      return action(this.#wasm);
    } catch (cause) {
      const loss = this.backend?.loss?.();
      if (!loss && cause instanceof WeftError) throw cause;
      // After a trap, nothing in the module's memory can be trusted.
      const message = `the WebAssembly module stopped: ${messageOf(cause)}`;
      this.close(loss ?? new WeftError("internal", message, { cause }));
      throw this.closedBy;
    } finally {
      device?.flush();
    }
  }

  /** Called when the device may have finished a request. It must not throw. */
  protected abstract poll(): void;
  protected abstract failPending(reason: WeftError): void;
  protected handle?(event: Event, wasm: Wasm): void;

  #receive(event: Notice | Event, wasm: Wasm): void {
    if (event.type === "progress") {
      // The module only queues the weights that stream from files, which report for themselves.
      const isStale =
        event.value.stage === "loading weights" && this.backend?.webgpu?.device.weights.isBusy;
      if (!isStale) this.#observers.onProgress(event.value);
    } else if (event.type === "warning") {
      this.warn(event.value);
    } else {
      this.handle?.(event, wasm);
    }
  }
}
