import type { Input, Model, Profile } from "weft-gpu";

const MOST_RUNS = 15;
const BUDGET_MS = 250;

/** Runs once, and again while there is time. Gives each run's milliseconds. */
async function repeat(model: Model, inputs: Record<string, Input>): Promise<number[]> {
  const times: number[] = [];
  const start = performance.now();
  do {
    const before = performance.now();
    await model.run(inputs);
    times.push(performance.now() - before);
  } while (times.length < MOST_RUNS && performance.now() - start < BUDGET_MS);
  return times;
}

export async function medianMs(model: Model, inputs: Record<string, Input>): Promise<number> {
  const times = await repeat(model, inputs);
  return times.sort((a, b) => a - b)[times.length >> 1];
}

/** Browsers round timestamps, which several runs even out. */
export async function profile(
  model: Model,
  inputs: Record<string, Input>,
): Promise<[Profile, runs: number]> {
  model.startProfiling();
  const { length } = await repeat(model, inputs);
  return [await model.stopProfiling(), length];
}
