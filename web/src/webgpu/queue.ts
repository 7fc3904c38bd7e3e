// Keeps device calls in order, though some must wait for a pipeline or a file. A step runs at once
// if nothing is ahead of it. The first failure ends the queue.
import { messageOf, WeftError } from "../error.js";
import { attempt, ErrorScope } from "./errors.js";

// The caller's device outlives its models, and must not keep them alive.
function watchForLoss(gpu: GPUDevice, queue: WeakRef<Queue>): void {
  void gpu.lost.then(({ message, reason }) => {
    queue.deref()?.fail(new WeftError("device-lost", `the device was lost: ${message || reason}`));
  });
}

export class Queue {
  readonly #gpu: GPUDevice;
  readonly #onFailure: (error: WeftError) => void;
  #failure?: WeftError;
  /** The last step that is held back. */
  #last?: Promise<void>;
  /** Resolves once every step so far has reported its errors. */
  #checked: Promise<unknown> = Promise.resolve();
  /** Shared by the routine steps since the last `flush`, as each scope costs round trips. */
  #scope?: ErrorScope;

  constructor(gpu: GPUDevice, onFailure: (error: WeftError) => void) {
    this.#gpu = gpu;
    this.#onFailure = onFailure;
    watchForLoss(gpu, new WeakRef(this));
  }

  get failure(): WeftError | undefined {
    return this.#failure;
  }

  get isHeldUp(): boolean {
    return this.#last !== undefined;
  }

  fail(error: WeftError): void {
    if (this.#failure) return;
    this.#failure = error;
    this.#onFailure(error);
  }

  /** Calls `step`, which must not throw, after all earlier steps and after `ready`. */
  inTurn(step: () => void, ready?: Promise<unknown>): void {
    if (!this.#last && !ready) {
      step();
      return;
    }
    const last: Promise<void> = Promise.all([this.#last, ready]).then(() => {
      if (this.#last === last) this.#last = undefined;
      step();
      this.flush();
    });
    this.#last = last;
  }

  /** Adds a step that uses the device. If that goes wrong, the error begins with `what`. */
  add(what: string, step: () => void): void {
    this.inTurn(() => {
      if (!this.#failure) this.#expect(attempt(this.#gpu, what, step));
    });
  }

  /** Like `add`, for the steps of every run, which are not expected to fail. */
  addRoutine(step: () => void, ready?: Promise<unknown>): void {
    this.inTurn(() => this.#perform(step), ready);
  }

  /** Like `addRoutine`. Resolves, never rejecting, once `step`'s promise and all before it have settled. */
  request(step: () => Promise<void>, ready?: Promise<unknown>): Promise<unknown> {
    return new Promise((resolve) => {
      this.inTurn(() => {
        let outcome: Promise<WeftError | undefined> | undefined;
        this.#perform(() => {
          // If no error scope explains a failed mapping, the device is gone.
          outcome = step().then(
            () => undefined,
            (cause) => new WeftError("device-lost", `the device was lost: ${messageOf(cause)}`),
          );
        });
        this.flush();
        this.#expect(outcome);
        resolve(this.#checked);
      }, ready);
    });
  }

  /** Call this before the caller's code runs again. */
  flush(): void {
    if (this.#scope) this.#expect(this.#scope.close("the device refused a command"));
    this.#scope = undefined;
  }

  #perform(step: () => void): void {
    if (this.#failure) return;
    this.#scope ??= new ErrorScope(this.#gpu);
    this.#scope.run(step);
  }

  // Checks outcomes in order, so that the reported failure is the cause and not a consequence.
  #expect(outcome?: Promise<WeftError | undefined>): void {
    this.#checked = this.#checked.then(() => outcome).then((error) => error && this.fail(error));
  }
}
