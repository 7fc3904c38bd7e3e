import { execFileSync } from "node:child_process";
import { after, afterEach, before, beforeEach, describe } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { chosenBackends } from "./selection.js";
import { serve } from "./server.js";

export const PACKAGE = fileURLToPath(new URL("../../", import.meta.url));

/** What "auto" picks under each set of flags. Without its flag, Chromium has no WebGPU adapter. */
const FLAGS = {
  webgpu: ["--enable-unsafe-webgpu", "--enable-unsafe-swiftshader"],
  webgl2: ["--enable-unsafe-swiftshader"],
};

export const BACKENDS = chosenBackends(process.env.WEFT_BACKENDS, Object.keys(FLAGS));

export function launch(backend) {
  const executablePath =
    process.env.WEFT_CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: FLAGS[backend] });
}

/**
 * Declares `tests` once for each backend. They get `{ backend, browser, server, page }`, whose page
 * is fresh for each test and has the globals of pages/index.html. An uncaught error in it fails the
 * test. `folders` are served besides the package.
 */
export function inBrowser(name, tests, { backends = BACKENDS, folders = {} } = {}) {
  for (const backend of backends.filter((wanted) => BACKENDS.includes(wanted))) {
    describe(`${name}, on ${backend}`, { timeout: 900_000 }, () => {
      const context = { backend };
      let errors;
      before(async () => {
        const own = { "/": `${PACKAGE}test/pages`, "/dist/": `${PACKAGE}dist` };
        context.server = await serve({ ...own, ...folders });
        context.browser = await launch(backend);
      });
      after(async () => {
        await context.browser?.close();
        context.server.close();
      });
      beforeEach(async () => {
        errors = [];
        context.page = await context.browser.newPage();
        context.page.on("pageerror", (error) => errors.push(error));
        await context.page.goto(context.server.url);
      });
      afterEach(async () => {
        await context.page.close();
        if (errors.length > 0) throw errors[0];
      });
      tests(context);
    });
  }
}
