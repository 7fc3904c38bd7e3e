import { deepEqual, equal, match, ok } from "node:assert/strict";
import { it } from "node:test";
import { IS_FIREFOX, inBrowser } from "./harness/browser.js";

inBrowser("pictures", (t) => {
  /** What a model gets of a picture that has two pixels, side by side. */
  const received = (dtype, shape, options, asBitmap = false) =>
    t.page.evaluate(
      async ([dtype, shape, options, asBitmap]) => {
        const data = new ImageData(Uint8ClampedArray.of(255, 0, 51, 255, 0, 255, 51, 255), 2, 1);
        const image = asBitmap ? await createImageBitmap(data) : data;
        const model = await Model.load(onnx.identity(dtype, shape));
        return model.run({ x: options ? { image, ...options } : image }).then(
          ({ y }) => [y.shape, Array.from(y.data, (value) => Math.round(value * 1000) / 1000)],
          (error) => error.message,
        );
      },
      [dtype, shape, options, asBitmap],
    );

  it("takes a video's frame, and the video itself", async () => {
    const [ofFrame, ofVideo] = await t.page.evaluate(async () => {
      const canvas = Object.assign(document.createElement("canvas"), { width: 32, height: 16 });
      const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "rgb(255 0 51)" });
      const video = Object.assign(document.createElement("video"), { muted: true });
      video.srcObject = canvas.captureStream();
      pen.fillRect(0, 0, 32, 16);
      await video.play();
      const model = await Model.load(onnx.identity("uint8", [2, 1, 3]));
      const frame = new VideoFrame(canvas, { timestamp: 0 });
      const pending = y(model, { x: frame });
      frame.close();
      return [await pending, await y(model, { x: video })];
    });
    deepEqual(ofFrame, [255, 0, 51, 255, 0, 51]);
    // A video may pass through YUV.
    for (const [i, value] of ofVideo.entries()) ok(Math.abs(value - ofFrame[i]) <= 3, `${ofVideo}`);
  });

  it("finds the layout, and scales floats to between 0 and 1", async () => {
    for (const asBitmap of [false, true]) {
      const planar = await received("float32", ["n", 3, "h", "w"], null, asBitmap);
      deepEqual(planar, [
        [1, 3, 1, 2],
        [1, 0, 0, 1, 0.2, 0.2],
      ]);
    }
    deepEqual(await received("uint8", ["h", "w", 4]), [
      [1, 2, 4],
      [255, 0, 51, 255, 0, 255, 51, 255],
    ]);
    deepEqual(await received("float32", [1, 1, "h", "w"]), [
      [1, 1, 1, 2],
      [0.322, 0.61],
    ]);
  });

  it("normalises each channel, in the layout that is asked for", async () => {
    const options = { layout: "nhwc", scale: 1, mean: [5, 0, 1], std: 10 };
    const [shape, values] = await received("float32", ["n", "h", "w", "c"], options);
    deepEqual(shape, [1, 1, 2, 3]);
    deepEqual(values, [25, 0, 5, -0.5, 25.5, 5]);
  });

  it("stretches to a static size", async () => {
    for (const asBitmap of [false, true]) {
      const [shape, values] = await received("uint8", [1, 3, 2, 8], null, asBitmap);
      deepEqual(shape, [1, 3, 2, 8]);
      deepEqual(values.slice(0, 8), values.slice(8, 16));
      deepEqual([values[0] > 200, values[7] < 55], [true, true]);
      deepEqual(values.slice(32), Array(16).fill(51));
    }
  });

  /** The values and warnings of two runs on the row of `pixels`, stretched to `width`. */
  const fromRow = (pixels, { channels = 3, width, bitmap, settings, ...options } = {}) =>
    t.page.evaluate(
      async ([pixels, shape, bitmap, settings, options]) => {
        const data = new ImageData(Uint8ClampedArray.from(pixels), pixels.length / 4, 1, settings);
        const image = bitmap ? await createImageBitmap(data, bitmap) : data;
        const warnings = [];
        const onWarning = (text) => text.startsWith("using WebGL2") || warnings.push(text);
        const model = await Model.load(onnx.identity("float32", shape), { onWarning });
        const inputs = { x: { image, layout: "nhwc", scale: 1, ...options } };
        await model.run(inputs);
        return { values: await y(model, inputs), warnings };
      },
      [pixels.flat(), [1, width ?? pixels.length, channels], bitmap, settings, options],
    );

  function near(values, expected, tolerance) {
    equal(values.length, expected.flat().length);
    const isNear = (value, i) => Math.abs(values[i] - value) <= tolerance;
    ok(expected.flat().every(isNear), `${values} is not ${expected}`);
  }

  const BITMAPS = [undefined, { premultiplyAlpha: "premultiply" }, { premultiplyAlpha: "none" }];
  // biome-ignore format: a pixel a group
  const INK = [[0, 0, 0, 255], [0, 0, 0, 0], [200, 100, 0, 51]];

  it("lays a transparent picture over white, and says so once", async () => {
    for (const bitmap of BITMAPS) {
      const { values, warnings } = await fromRow(INK, { bitmap });
      near(values, [0, 0, 0, 255, 255, 255, 244, 224, 204], 1e-4);
      equal(warnings.length, 1);
      match(warnings[0], /^input 'x': .* laid over white/);
      near((await fromRow(INK, { bitmap, channels: 1 })).values, [0, 255, 227.7], 1e-4);
    }
  });

  it("lays it over the background that is given, at any size", async () => {
    for (const bitmap of BITMAPS) {
      const { values, warnings } = await fromRow(INK, { bitmap, background: [10, 20, 250] });
      near(values, [0, 0, 0, 10, 20, 250, 48, 36, 200], 1e-4);
      deepEqual(warnings, []);
      // The colour of a transparent pixel must not seep into its neighbour.
      const pair = [255, 0, 0, 0, 0, 0, 0, 255];
      const shrunk = await fromRow([pair], { bitmap, background: 100 });
      near(shrunk.values, [50, 50, 50], 1);
    }
  });

  it("says nothing of an opaque picture", async () => {
    for (const bitmap of BITMAPS) {
      deepEqual((await fromRow([INK[0]], { bitmap, width: 7 })).warnings, []);
    }
  });

  it("gives four channels the colours of faint pixels, not premultiplied", async () => {
    const [faint, clear] = [3, 0].map((alpha) => [200, 100, 50, alpha]);
    // Firefox premultiplies every bitmap that it copies or draws.
    const bitmaps = IS_FIREFOX ? [] : [[faint, { premultiplyAlpha: "none" }]];
    for (const width of [1, 2]) {
      for (const [pixel, bitmap] of [[faint], [clear], ...bitmaps]) {
        const { values, warnings } = await fromRow([pixel], { channels: 4, width, bitmap });
        near(values, Array(width).fill(pixel), 0);
        deepEqual(warnings, []);
      }
    }
  });

  it("converts another colour space to sRGB, resized or not", async () => {
    const settings = { colorSpace: "display-p3" };
    for (const width of [1, 2]) {
      const { values } = await fromRow([[200, 100, 50, 255]], { settings, width });
      // In Firefox every ImageData is sRGB.
      near(values, Array(width).fill(IS_FIREFOX ? [200, 100, 50] : [215, 93, 31]), 1);
    }
  });

  it("refuses what cannot be a picture", async () => {
    match(await received("float32", [2, 5]), /^input 'x': a picture needs three axes or four/);
    match(await received("float32", ["a", "b", "c"]), /needs a `layout`/);
    match(await received("int32", [3, 1, 2]), /cannot be given as int32/);
    match(await received("float32", [3, 1, 2], { mean: [1, 2] }), /one for each of 3 channels/);
    match(await received("uint8", [3, 1, 2], { mean: 1 }), /takes no `scale`/);
    match(await received("uint8", [3, 1, 2], { background: "red" }), /`background` must be a/);
    match(await received("uint8", [3, 1, 2], { background: 256 }), /from 0 to 255/);
  });
});
