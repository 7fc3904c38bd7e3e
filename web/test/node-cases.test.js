import { deepEqual } from "node:assert/strict";
import { it } from "node:test";
import { inBrowser, PACKAGE } from "./harness/browser.js";
import { chosenCases } from "./harness/selection.js";

const FOLDER = `${PACKAGE}build/models/node`;
const NAMES = chosenCases(FOLDER, process.env.WEFT_CASE_STEP);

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
