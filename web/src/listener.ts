import type { WeftError } from "./error.js";
import type { Progress } from "./reports.js";

/** What a device tells its session. */
export interface Listener {
  /** The module has something to collect. */
  onFinished(): void;
  /** The device is of no more use. */
  onFailure(error: WeftError): void;
  onProgress(progress: Progress): void;
}
