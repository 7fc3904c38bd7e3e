import { execFileSync } from "node:child_process";
import { after, afterEach, before, beforeEach, describe } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium, firefox } from "playwright-core";
import { downloadsFolder } from "./actions.js";
import { chosenBackends } from "./selection.js";
import { serve } from "./server.js";

export const PACKAGE = fileURLToPath(new URL("../../", import.meta.url));

/** What "auto" picks under each set of flags. Without its flag, Chromium has no WebGPU adapter. */
const FLAGS = {
  webgpu: ["--enable-unsafe-webgpu", "--enable-unsafe-swiftshader"],
  webgl2: ["--enable-unsafe-swiftshader"],
};

export const BACKENDS = chosenBackends(process.env.WEFT_BACKENDS, Object.keys(FLAGS));

export const IS_FIREFOX = process.env.WEFT_BROWSER === "firefox";

/** Firefox logs this as an error when a download is aborted, even though the page handles it. */
const ABORT_NOTICE = /Failed to read data from the ReadableStream: .AbortError/;

const which = (program) => execFileSync("which", [program], { encoding: "utf8" }).trim();

function launch(backend) {
  if (!IS_FIREFOX) {
    const executablePath = process.env.WEFT_CHROMIUM ?? which("chromium");
    return chromium.launch({ executablePath, args: FLAGS[backend] });
  }
  const firefoxUserPrefs = {
    "dom.webgpu.enabled": backend === "webgpu",
    "gfx.webgpu.ignore-blocklist": true,
    "webgl.force-enabled": true,
  };
  // Headless, it has no WebGL2. Playwright 1.65 and later send commands that Firefox 153 lacks.
  const settings = { channel: "moz-firefox", headless: false, firefoxUserPrefs };
  return firefox.launch({
    ...settings,
    executablePath: which("firefox-esr"),
    downloadsPath: downloadsFolder(),
  });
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
        context.page.on("pageerror", (error) => ABORT_NOTICE.test(error) || errors.push(error));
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
