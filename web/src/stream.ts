// Stream: runs that carry state, such as a KV cache, from one to the next.
import { refuse, WeftError, whenAborted } from "./error.js";
import { type Argument, type Input, toArguments } from "./inputs.js";
import type { Session } from "./session.js";
import { classOf, type ModelInfo, type Tensor } from "./tensor.js";

export interface StreamOptions {
  /**
   * The input that each of these outputs feeds on the next run. By default, an output with
   * "present" in its name feeds the input that has "past_key_values" or "past" in its place.
   */
  carried?: Record<string, string>;
  /**
   * What carried inputs start as. By default they are zeros: a dynamic axis is as long as the axis
   * of that name in the first run's inputs, or else empty. Any other input that is given here stays
   * on the device as it is.
   */
  initial?: Record<string, Input>;
}

/** Runs of a model that each carry on from the last. What is carried stays on the device. */
export interface Stream {
  /**
   * Takes the inputs that the stream does not hold, and gives the outputs that it does not carry.
   * Inputs are copied before this returns. Runs happen in order, and a failed run leaves the state
   * unchanged. So does a run that `signal` aborts, which rejects with the signal's reason.
   */
  run(
    inputs: Record<string, Input>,
    options?: { signal?: AbortSignal },
  ): Promise<Record<string, Tensor>>;
  /** Starts again from the initial values, after the runs that are pending. */
  reset(): void;
  /** Frees what the stream holds. Pending runs reject, as does any later use. */
  dispose(): void;
}

export function openStream(session: Session, info: ModelInfo, options: StreamOptions): Stream {
  session.throwIfClosed();
  if (classOf(options) !== "Object") refuse("a stream's options are { carried, initial }");
  const { carried = {}, initial = {} } = options;
  if (classOf(carried) !== "Object" || Object.values(carried).some((x) => typeof x !== "string")) {
    refuse('`carried` is given by names, as { output: "input" }');
  }

  /** Copies the inputs, since a run may start long after its caller has reused the arrays. */
  function copied(inputs: Record<string, Input>): [string, Argument][] {
    const receiver = { warn: session.warn, longestPictureSide: 0 };
    return toArguments(inputs, info, receiver).map(([name, input]) => {
      if (!("bytes" in input)) {
        refuse(
          `input '${name}': a stream takes no ${"kept" in input ? "DeviceTensor" : "GPUBuffer"}`,
        );
      }
      return [name, { dtype: input.dtype, shape: [...input.shape], bytes: input.bytes.slice() }];
    });
  }

  const { id, outputs } = session.openStream(Object.entries(carried), copied(initial));

  let last: Promise<unknown> = Promise.resolve();
  let disposal: WeftError | undefined;

  function throwIfClosed(): void {
    if (disposal) throw disposal;
    session.throwIfClosed();
  }

  /** Queues `action` behind the pending runs: each run needs the outcome of the previous one. */
  function inTurn<T>(action: () => T | Promise<T>): Promise<T> {
    const result = last.then(async () => {
      throwIfClosed();
      const value = await action();
      throwIfClosed();
      return value;
    });
    last = result.catch(() => {});
    return result;
  }

  return {
    async run(inputs, { signal } = {}) {
      throwIfClosed();
      signal?.throwIfAborted();
      const given = copied(inputs);
      // Once the run has started, only the session knows whether an abort has come in time.
      const waiting = new AbortController();
      const turn = inTurn(() => {
        waiting.abort();
        signal?.throwIfAborted();
        return session.runStream(id, given, signal);
      }).finally(() => waiting.abort());
      const results = await Promise.race([turn, whenAborted(signal, waiting.signal)]);
      return Object.fromEntries(outputs.map((name, i) => [name, results[i]]));
    },
    reset() {
      throwIfClosed();
      inTurn(() => session.call("reset_stream", id));
    },
    dispose() {
      disposal ??= new WeftError("disposed", "the stream was disposed");
      session.closeStream(id);
    },
  };
}
