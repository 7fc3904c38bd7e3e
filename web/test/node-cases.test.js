import { deepEqual } from "node:assert/strict";
import { readdirSync } from "node:fs";
import { it } from "node:test";
import { inBrowser, PACKAGE } from "./harness/browser.js";

/** WEFT_CASE_STEP=1 runs them all. */
const STEP = Number(process.env.WEFT_CASE_STEP ?? 40);
const FOLDER = `${PACKAGE}build/models/node`;
const NAMES = readdirSync(FOLDER)
  .filter((file) => file.endsWith(".json"))
  .map((file) => file.slice(0, -".json".length))
  .sort()
  .filter((_, i) => i % STEP === 0);

function tests(t) {
  it(`pass, ${NAMES.length} of them`, async () => {
    const failures = [];
    for (const name of NAMES) {
      await t.page
        .evaluate(
          async ([url, device]) => (await import("/node-case.js")).check(url, device),
          [`/cases/${name}.json`, t.backend],
        )
        .catch((error) => failures.push(`${name}: ${error.message.split("\n")[0]}`));
    }
    deepEqual(failures, []);
  });
}

inBrowser("ONNX's node cases", tests, { folders: { "/cases/": FOLDER } });
