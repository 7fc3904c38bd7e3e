import { deepEqual, doesNotMatch, equal, match, ok } from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, beforeEach, it } from "node:test";
import { serveDemo } from "../demo/server.js";
import { inBrowser, PACKAGE } from "./harness/browser.js";
import * as onnx from "./pages/onnx.js";

const DIGITS = `${PACKAGE}../examples/digits`;

function file(name, bytes, mimeType = "application/octet-stream") {
  return { name, mimeType, buffer: Buffer.from(bytes) };
}

function tests(t) {
  let demo;
  let requested;
  const text = (selector) => t.page.locator(selector).first().textContent();
  const settled = () => t.page.locator("#progress").waitFor({ state: "hidden" });
  const press = async (name) => {
    await t.page.getByRole("button", { name, exact: true }).press("Enter");
    await settled();
  };
  const open = async (...files) => {
    await t.page.locator("#files").setInputFiles(files);
    await settled();
  };

  before(async () => {
    demo = await serveDemo(0);
  });
  after(() => demo.close());
  beforeEach(async () => {
    requested = [];
    t.page.setDefaultTimeout(120_000);
    t.page.on("request", (request) => requested.push(request.url()));
    await t.page.goto(demo.url);
    await settled();
  });

  it("reads each sample and a drawing, with files from its own server alone", async () => {
    ok(await t.page.locator(`input[value=${t.backend}]`).isChecked());
    for (const digit of "0123456789") {
      await press(digit);
      equal(await text(".verdict strong"), digit);
    }
    match(await text("#kernels"), /matmul|no timer/);

    const { x, y } = await t.page.locator("#pad").boundingBox();
    await t.page.mouse.move(x + 90, y + 60);
    await t.page.mouse.down();
    await t.page.mouse.move(x + 200, y + 60);
    await t.page.mouse.move(x + 130, y + 240);
    await t.page.mouse.up();
    await t.page.locator(".verdict strong", { hasText: "7" }).waitFor();
    ok(requested.every((url) => url.startsWith(demo.url)));
  });

  it("switches the device, or says that it is missing", async () => {
    const other = t.backend === "webgpu" ? "WebGL2" : "WebGPU";
    await t.page.getByRole("radio", { name: other }).check();
    await settled();
    if (other === "WebGL2") equal(await text("#status"), "Ready, on WebGL2.");
    else match(await text("#error"), /^WebGPU is not available/);
  });

  it("runs a model with external data, at the sizes given", async () => {
    const stored = { w: { external: { location: "w.bin" } }, b: { data: onnx.DENSE.b } };
    const model = file("dense.onnx", onnx.dense("rows", stored));
    await open(model);
    match(await text("#error"), /w\.bin/);

    await open(model, file("w.bin", onnx.DENSE.w.buffer));
    await t.page.getByRole("spinbutton", { name: "rows" }).fill("2");
    await t.page.getByRole("combobox").selectOption("ones");
    await press("Run");
    equal(await text("#result .values"), "15, 0, 39, 15, 0, 39");
  });

  it("gives a picture to an input that looks like one", async () => {
    await open(file("digits.onnx", readFileSync(`${DIGITS}/digits.onnx`)));
    await open(file("three.png", readFileSync(`${DIGITS}/three.png`), "image/png"));
    await t.page.locator("#fields canvas").waitFor();
    await settled();
    equal(await text("#result .label"), "index 3");
  });

  it("lays a transparent picture over white, and says so", async () => {
    const png = await t.page.evaluate(() =>
      Object.assign(document.createElement("canvas"), { width: 2, height: 1 }).toDataURL(),
    );
    await open(file("same.onnx", onnx.identity("uint8", [1, 1, 1, 2])));
    await open(file("clear.png", Buffer.from(png.split(",")[1], "base64"), "image/png"));
    await t.page.locator("#warnings li", { hasText: "laid over white" }).waitFor();
    await settled();
    equal(await text("#result .values"), "255, 255");
  });

  it("shows names as text, and recovers from a bad file", async () => {
    const name = "</code><b>y</b>\"'\n\x1b\u202e";
    const shown = "</code><b>y</b>\"'\\u{a}\\u{1b}\\u{202e}";
    const expectText = async () => {
      equal(await t.page.locator("b").count(), 0);
      doesNotMatch(await text("body"), /[^\P{Cc}\n]|\p{Bidi_Control}/u);
    };
    const type = ["float16", [name]];
    const inputs = { [`x${name}`]: type, ["__proto__"]: type };
    const using = (op) => {
      const nodes = [[op, Object.keys(inputs), name]];
      return file("<b>\u202e.onnx", onnx.model({ inputs, outputs: { [name]: type }, nodes }));
    };
    await open(using("Add"));
    for (const box of await t.page.getByRole("combobox").all()) await box.selectOption("ones");
    await press("Run");
    deepEqual([await text("#result h3"), await text("#result .values")], [shown, "2"]);
    equal(await text("#fields h3"), `x${shown}`);
    await expectText();

    await open(using(name));
    match(await text("#error"), /<b>y<\/b>/);
    await expectText();

    await open(file("bad.onnx", "not a model"));
    match(await text("#error"), /bad\.onnx/);
    await press("Back to the digits");
    equal(await text(".verdict strong"), "3");
  });
}

inBrowser("The demo", tests);
