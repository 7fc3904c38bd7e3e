// The callbacks through which a device notifies its session.
import type { WeftError } from "./error.js";
import type { Progress } from "./reports.js";

export interface Listener {
  /** A request may have finished, so the session should poll the module. */
  onFinished(): void;
  /** The device has failed for good. */
  onFailure(error: WeftError): void;
  onProgress(progress: Progress): void;
}
