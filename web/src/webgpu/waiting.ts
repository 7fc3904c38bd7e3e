// Shortens the wait for a read-back. Chromium looks for finished work only every 2 ms or so, or when
// a command arrives. So around the time when a result is due, the page sends it harmless ones.

const PROD_INTERVAL_MS = 0.1;
/** The page polls for at most twice this time, however long the work takes. */
const MARGIN_MS = 2;
/** Beyond this wait, 2 ms matter little. */
const LONGEST_HASTENED_MS = 40;

/** Calls `step` in one task after another, until it returns false. A timer would be too coarse. */
function repeatInTasks(step: () => boolean): void {
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => (step() ? port2.postMessage(0) : port1.close());
  port2.postMessage(0);
}

export class Waiter {
  readonly #gpu: GPUDevice;
  /** The last wait, which is the best guess at the next. */
  #expectedMs = 0;
  #pending = 0;

  constructor(gpu: GPUDevice) {
    this.#gpu = gpu;
  }

  async wait(mapping: Promise<unknown>): Promise<void> {
    const start = performance.now();
    let isDone = false;
    // With other reads under way, their own commands arrive often enough.
    if (this.#pending++ === 0 && this.#expectedMs < LONGEST_HASTENED_MS) {
      // A wait that nothing hastened was too long by about the margin, so the window opens earlier.
      const delay = this.#expectedMs - 1.5 * MARGIN_MS;
      const poll = () => this.#poll(() => isDone);
      if (delay > 1) setTimeout(poll, delay);
      else poll();
    }
    try {
      await mapping;
    } finally {
      isDone = true;
      --this.#pending;
      this.#expectedMs = performance.now() - start;
    }
  }

  #poll(isDone: () => boolean): void {
    let last = performance.now();
    const end = last + 2 * MARGIN_MS;
    repeatInTasks(() => {
      const now = performance.now();
      if (isDone() || now > end) return false;
      if (now - last >= PROD_INTERVAL_MS) {
        last = now;
        this.#gpu.queue.onSubmittedWorkDone().catch(() => {});
      }
      return true;
    });
  }
}
