// Times Weft and onnxruntime-web in one Chromium. docs/performance.md has the method.
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";
import { launch, PACKAGE } from "../test/harness/browser.js";
import { serve } from "../test/harness/server.js";
import { CONTESTANTS } from "./contestants.js";

const TOLERANCE = 1e-4;
/** A contestant whose runs have taken this long takes no more turns. */
const BUDGET_MS = 20_000;
const API_NAMES = { webgpu: "WebGPU", webgl2: "WebGL2" };
const ORT = `${PACKAGE}bench/node_modules/onnxruntime-web`;
const RUNTIMES = { "/dist/": `${PACKAGE}dist/`, "/ort/": `${ORT}/dist/` };

const { values: options } = parseArgs({
  options: {
    model: { type: "string", multiple: true, default: ["mobilenet_v2", "resnet18"] },
    only: { type: "string", default: "" },
    runs: { type: "string", default: "7" },
  },
});
const runs = Number(options.runs);
if (!Number.isInteger(runs) || runs < 1) throw new Error("--runs takes a positive whole number");
const label = ({ api, runtime }) => `${API_NAMES[api]} ${runtime}`;
const chosen = CONTESTANTS.filter((each) => new RegExp(options.only, "i").test(label(each)));

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

function gzippedKilobytes(paths) {
  let bytes = 0;
  for (const path of paths) {
    const prefix = Object.keys(RUNTIMES).find((start) => path.startsWith(start));
    if (prefix) bytes += gzipSync(readFileSync(path.replace(prefix, RUNTIMES[prefix]))).length;
  }
  return bytes / 1000;
}

/** A contestant in a page of its own. One that fails, or is ever wrong, gets no figures. */
class Entrant {
  samples = [];
  requested = new Set();
  worstError = 0;

  constructor(contestant) {
    this.contestant = contestant;
  }

  async start(browser, url, model) {
    this.page = await browser.newPage();
    this.page.on("request", (request) => this.requested.add(new URL(request.url()).pathname));
    await this.page.goto(url);
    const which = [CONTESTANTS.indexOf(this.contestant), `/models/${model}`];
    this.firstMs = await this.#checked((parameters) => start(...parameters), which);
  }

  async measure(processorMs) {
    if (this.samples.reduce((sum, { ms }) => sum + ms, 0) > BUDGET_MS || this.failure) return;
    const before = await processorMs();
    const ms = await this.#checked(() => measure());
    const sample = { ms, processorMs: (await processorMs()) - before };
    this.samples.push(sample);
    const figures = `${ms?.toFixed(0)} ms, ${sample.processorMs.toFixed(0)} of the processor`;
    console.error(`  ${label(this.contestant)}: ${this.failure ?? figures}`);
  }

  cells() {
    if (this.failure) return [`failed: ${this.failure}`, "", "", "", "", ""];
    const figures = [
      median(this.samples.map((sample) => sample.ms)),
      median(this.samples.map((sample) => sample.processorMs)),
      this.firstMs,
      gzippedKilobytes(this.requested),
    ];
    const rounded = figures.map((x) => x.toFixed(x < 10 ? 1 : 0));
    return [...rounded, this.worstError.toExponential(1), this.samples.length];
  }

  async #checked(action, parameter) {
    try {
      const { ms, error } = await this.page.evaluate(action, parameter);
      if (!(error < TOLERANCE)) throw new Error(`the relative error is ${error.toExponential(1)}`);
      this.worstError = Math.max(this.worstError, error);
      return ms;
    } catch (error) {
      this.failure = error.message.split("\n")[0];
    }
  }
}

/** Gives a function for the processor time of all the browser's processes so far. */
async function watchProcessor(browser) {
  const session = await browser.newBrowserCDPSession();
  return async () => {
    const { processInfo } = await session.send("SystemInfo.getProcessInfo");
    return processInfo.reduce((sum, { cpuTime }) => sum + 1000 * cpuTime, 0);
  };
}

async function describeBrowser(browser, url) {
  const page = await browser.newPage();
  await page.goto(url);
  const { version } = JSON.parse(readFileSync(`${ORT}/package.json`));
  console.log(`Chromium ${browser.version()}, onnxruntime-web ${version}`);
  for (const [api, name] of Object.entries(await page.evaluate(() => renderers()))) {
    const isSoftware = /swiftshader|llvmpipe|software|basic render/i.test(name);
    console.log(`${API_NAMES[api]}: ${name}${isSoftware ? " (software rendering)" : ""}`);
  }
  await page.close();
}

async function compete(browser, url, model) {
  const processorMs = await watchProcessor(browser);
  const entrants = chosen.map((contestant) => new Entrant(contestant));
  for (const entrant of entrants) {
    console.error(`${model}: starting ${label(entrant.contestant)}`);
    await entrant.start(browser, url, model);
  }
  // They take turns, so that whatever else the machine does falls on all alike.
  for (let i = 0; i < runs; ++i) {
    console.error(`${model}: round ${i + 1} of ${runs}`);
    for (const entrant of entrants) await entrant.measure(processorMs);
  }
  const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);
  console.log();
  const figures = ["Time, ms", "Processor, ms", "First result, ms", "Download, KB"];
  row(model, "API", ...figures, "Error", "Runs");
  console.log("|---|---|--:|--:|--:|--:|--:|--:|");
  for (const entrant of entrants) {
    const { runtime, api } = entrant.contestant;
    row(runtime, API_NAMES[api], ...entrant.cells());
    if (entrant.failure && runtime === "Weft") process.exitCode = 1;
    await entrant.page.close();
  }
}

const folders = { "/": `${PACKAGE}bench`, "/models/": `${PACKAGE}build/bench`, ...RUNTIMES };
const server = await serve(folders);
const browser = await launch("webgpu");
try {
  await describeBrowser(browser, server.url);
  for (const model of options.model) await compete(browser, server.url, model);
} finally {
  await browser.close();
  server.close();
}
