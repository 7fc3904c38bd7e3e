// The switches that narrow a run by hand. One that selects nothing is an error, not a pass.
import { readdirSync } from "node:fs";

/** `names` is the value of WEFT_BACKENDS. */
export function chosenBackends(names, known) {
  const chosen = names?.split(",") ?? known;
  const unknown = chosen.find((name) => !known.includes(name));
  if (unknown === undefined) return chosen;
  throw new Error(`WEFT_BACKENDS has '${unknown}', which is not ${known.join(" or ")}`);
}

/** `text` is the value of the switch `name`. */
export function chosenCount(name, text) {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`${name} is '${text}', not a positive integer`);
  return Number(text);
}

/** The names of every `step`th node case in `folder`. `step` is the value of WEFT_CASE_STEP. */
export function chosenCases(folder, step = "40") {
  const stride = chosenCount("WEFT_CASE_STEP", step);
  const files = readdirSync(folder).filter((file) => file.endsWith(".json"));
  if (files.length === 0) throw new Error(`${folder} has no node cases`);
  return files
    .map((file) => file.slice(0, -".json".length))
    .sort()
    .filter((_, i) => i % stride === 0);
}

/** The positive patterns of a GoogleTest filter that match none of the tests' `names`. */
export function unusedPatterns(filter, names) {
  const isUnused = (pattern) => {
    const source = pattern.replaceAll(".", "\\.").replaceAll("?", ".").replaceAll("*", ".*");
    return !names.some((name) => new RegExp(`^${source}$`).test(name));
  };
  return filter.split("-")[0].split(":").filter(Boolean).filter(isUnused);
}

/** A reporter for `node --test`, which by itself passes a file that runs no test. */
export default async function* requireTests(events) {
  let count = 0;
  for await (const { type, data } of events) {
    if (type !== "test:pass" && type !== "test:fail") continue;
    if (data.details.type !== "suite" && !data.skip && !data.name.endsWith(".test.js")) ++count;
  }
  if (count > 0) return;
  process.exitCode = 1;
  yield "no test was run\n";
}
