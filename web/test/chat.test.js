import { deepEqual, equal, match, ok } from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, beforeEach, it } from "node:test";
import { serveDemo } from "../demo/server.js";
import { inBrowser, PACKAGE } from "./harness/browser.js";

/** The one token of the model that language_models.py writes for this page. */
const MARKUP = "<b>bold</b>";

function tests(t) {
  let demo;
  const text = (selector) => t.page.locator(selector).first().textContent();
  const button = (name) => t.page.getByRole("button", { name, exact: true });
  const shows = (selector, hasText) => t.page.locator(selector, { hasText }).first().waitFor();
  const loadFrom = async (path) => {
    await t.page.locator("#url").fill(demo.url + path);
    await t.page.locator("#url").press("Enter");
  };
  const send = async (message) => {
    await t.page.locator("#message").fill(message);
    await t.page.locator("#message").press("Enter");
  };

  before(async () => {
    demo = await serveDemo(0);
    demo.routes.set("/markup.gguf", readFileSync(`${PACKAGE}build/models/llm/markup.gguf`));
  });
  after(() => demo.close());
  beforeEach(async () => {
    t.page.setDefaultTimeout(120_000);
    await t.page.setViewportSize({ width: 390, height: 720 });
    await t.page.goto(`${demo.url}chat.html`);
  });

  it("streams an answer as text on a phone's screen, and stops it", async () => {
    await loadFrom("markup.gguf");
    await shows("#status", "Ready");
    await send(MARKUP);
    await shows(".assistant", MARKUP.repeat(30));
    const { x, y, width, height } = await button("Stop").boundingBox();
    ok(x + width <= 390 && y + height <= 720);
    await button("Stop").press("Enter");
    await shows("#status", "Stopped");
    equal(await text(".user"), MARKUP);
    equal(await t.page.locator("#messages p *").count(), 0);
    const size = () => [
      document.body.parentNode.scrollWidth,
      document.body.parentNode.scrollHeight,
    ];
    deepEqual(await t.page.evaluate(size), [390, 720]);

    await send("x".repeat(2000));
    await shows("#error", "more than the model can read");
    await button("New chat").press("Enter");
    equal(await text("#messages"), "");
    await send("Hello");
    await shows(".assistant", MARKUP);
  });

  it("explains a bad file and a bad address, and cancels a download", async () => {
    const open = (name) =>
      t.page
        .locator("#files")
        .setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from("a short text") });
    await open("notes.txt");
    await shows("#error", "is not a .gguf file");
    await open("notes.gguf");
    await shows("#error", "not a whole GGUF model");
    await loadFrom("absent.gguf");
    await shows("#error", "could not be read");
    match(await text("#error"), /404/);

    demo.routes.set("/slow.gguf", (response) => response.writeHead(200).write("GGUF".repeat(1000)));
    await loadFrom("slow.gguf");
    await shows("#status", "Downloading");
    await button("Cancel").press("Enter");
    await shows("#status", "Stopped");
    ok(await button("Send").isDisabled());
  });
}

inBrowser("the demo's chat", tests, { backends: ["webgpu"] });
