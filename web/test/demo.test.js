import { deepEqual, doesNotMatch, equal, match, ok } from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, beforeEach, it } from "node:test";
import { serveDemo } from "../demo/server.js";
import { savedBy, typeInto } from "./harness/actions.js";
import { inBrowser, PACKAGE } from "./harness/browser.js";
import * as onnx from "./pages/onnx.js";

const DIGITS = `${PACKAGE}../examples/digits`;
const HELPERS = readFileSync(`${PACKAGE}test/pages/helpers.js`, "utf8").replace(/^import.*/, "");
const THREE = file("three.png", readFileSync(`${DIGITS}/three.png`), "image/png");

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
    await t.page.getByRole("radio", { name: other }).click();
    await settled();
    if (other === "WebGL2") equal(await text("#status"), "Ready, on WebGL2.");
    else match(await text("#warnings"), /^WebGPU is not available/);
    await press("5");
    equal(await text(".verdict strong"), "5");
  });

  it("loads the model again when the device is lost", async () => {
    await t.page.evaluate(
      async (helpers) => {
        const module = await import(
          URL.createObjectURL(new Blob(helpers, { type: "text/javascript" }))
        );
        globalThis.lose = module.watchDevices();
      },
      [HELPERS],
    );
    await open(file("same.onnx", onnx.identity("float32", [1])));
    await press("Back to the digits");
    await t.page.evaluate(() => lose());
    await press("5");
    equal(await text(".verdict strong"), "5");
    match(await text("#warnings"), /loaded again/);
  });

  it("asks for missing external data, and runs at the sizes given", async () => {
    const stored = { w: { external: { location: "weights/w.bin" } } };
    stored.b = { external: { location: "./b.bin" } };
    await open(file("dense.onnx", onnx.dense("rows", stored)), file("b.bin", onnx.DENSE.b.buffer));
    match(await text("#status"), /keeps its weights in “w\.bin”\. Drop/);

    await open(file("w.bin", onnx.DENSE.w.buffer));
    await typeInto(t.page.getByRole("spinbutton", { name: "rows" }), "2");
    await t.page.getByRole("combobox").selectOption("ones");
    await press("Run");
    equal(await text("#result .values"), "15, 0, 39, 15, 0, 39");
  });

  it("gives a picture to an input that looks like one", async () => {
    await open(file("digits.onnx", readFileSync(`${DIGITS}/digits.onnx`)));
    await open(THREE);
    await t.page.locator("#fields canvas").waitFor();
    await settled();
    equal(await text("#result .label"), "index 3");
  });

  it("takes a model and a picture together, whatever the model calls its axes", async () => {
    for (const [declared, shape] of [
      [["batch_size", "num_channels", "height", "width"], "1, 3, 224, 224"],
      [["n", "c", "h", "w"], "1, 3, 224, 224"],
      [[3, 32, 32], "3, 32, 32"],
    ]) {
      await t.page.reload();
      await open(file("same.onnx", onnx.identity("float32", declared)), THREE);
      await t.page.locator("#result canvas").waitFor();
      equal(await text("#result code"), `float32 [${shape}]`);
      equal(await t.page.getByRole("combobox").inputValue(), "Picture, ImageNet");
    }
  });

  it("draws bars for negative scores, and saves an output", async () => {
    const scores = Float32Array.of(-9, -3, -5, -4, -8, -11);
    const type = ["float32", [1, 6]];
    const model = onnx.model({
      inputs: { x: type },
      outputs: { y: type },
      weights: { scores: { shape: [1, 6], data: scores } },
      nodes: [["Min", ["x", "scores"], "y"]],
    });
    await open(file("scores.onnx", model));
    const bars = t.page.locator("#result .bar");
    const widths = await bars.evaluateAll((all) => all.map(({ style }) => style.width));
    deepEqual(widths, ["100%", "87.5%", "75%", "37.5%", "25%"]);

    const { name, bytes: saved } = await savedBy(t.page, () => press("Save as .npy"));
    equal(name, "y.npy");
    match(saved.toString("latin1", 0, 128), /^\x93NUMPY.*'<f4'.*'shape': \(1, 6,\)} +\n$/s);
    deepEqual(saved.subarray(128), Buffer.from(scores.buffer));
  });

  it("keeps the digit, the status and an error in view on a phone", async () => {
    await t.page.setViewportSize({ width: 390, height: 720 });
    const isInView = async (selector) => {
      const { y, height } = await t.page.locator(selector).boundingBox();
      return y >= 0 && y + height <= 720;
    };
    await press("8");
    equal(await text("#digit"), "8");
    ok((await isInView("#digit")) && (await isInView("#status")));
    await open(file("same.onnx", onnx.identity("float32", [..."abcde"])));
    await typeInto(t.page.getByRole("spinbutton", { name: "a", exact: true }), "1000000");
    await press("Run");
    ok(await isInView("#error"));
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
