import { deepEqual, equal, ok } from "node:assert/strict";
import { it } from "node:test";
import { build } from "esbuild";
import { inBrowser, PACKAGE } from "./harness/browser.js";
import { unusedPatterns } from "./harness/selection.js";

const WITH_SHARED_MEMORY = [
  "MatMulOps.TilesAndTheirEdges",
  "MatMulOps.LongInnerAxis",
  "ConvOps.ResidualBlock",
  "AttentionOps.Sizes",
  "ReductionOps.EachKind",
  "NormalisingOps.*",
];

await build({
  entryPoints: [`${PACKAGE}test/op-suite/page.js`],
  outfile: `${PACKAGE}build/op_suite.js`,
  alias: {
    "weft-loader": `${PACKAGE}build/op_suite.mjs`,
    "weft-core-loader": `${PACKAGE}build/op_suite.mjs`,
  },
  bundle: true,
  format: "esm",
});

/** `makeDevice` runs in the page. */
async function expectToPass(t, makeDevice, filter) {
  const lines = [];
  t.page.on("console", (message) => {
    if (message.type() === "warning") return;
    lines.push(message.text());
    if (process.env.GTEST_FILTER) console.log(message.text());
  });
  const chosen = process.env.GTEST_FILTER ?? filter;
  const { backend, passed } = await t.page
    .evaluate(
      async ([device, tests]) => (await import("/build/op_suite.js")).runSuite(device, tests),
      [await t.page.evaluateHandle(makeDevice), chosen],
    )
    .catch((error) => {
      throw new Error([...lines, error.message].join("\n"));
    });
  equal(backend, t.backend);
  ok(passed > 0, lines.join("\n"));
  const names = lines.flatMap((line) => /^\[ +OK \] (\S+)/.exec(line)?.[1] ?? []);
  deepEqual(unusedPatterns(chosen, names), []);
}

async function deviceLikeHardware() {
  const device = await defaultDevice();
  return Object.defineProperty(device, "adapterInfo", { value: { description: "a GPU" } });
}

async function deviceWithSubgroups() {
  const adapter = await navigator.gpu.requestAdapter();
  if (!navigator.gpu.wgslLanguageFeatures.has("subgroup_id")) throw new Error("no subgroup_id");
  const device = await adapter.requestDevice({ requiredFeatures: ["subgroups"] });
  const { subgroupMinSize, subgroupMaxSize } = adapter.info;
  const value = { description: "a GPU", subgroupMinSize, subgroupMaxSize };
  return Object.defineProperty(device, "adapterInfo", { value });
}

function tests(t) {
  it("gives the cpu device's results", () => expectToPass(t, () => "auto", "*"));
  if (t.backend !== "webgpu") return;
  // SwiftShader is given no kernels that share memory, and is too slow to compile them all.
  it("does so with the kernels that hardware gets, at the default limits", () =>
    expectToPass(t, deviceLikeHardware, WITH_SHARED_MEMORY.join(":")));
  it("does so with subgroups", () =>
    expectToPass(t, deviceWithSubgroups, "ReductionOps.EachKind:NormalisingOps.LayerNorm"));
}

inBrowser("The op suite", tests, { folders: { "/build/": `${PACKAGE}build` } });
