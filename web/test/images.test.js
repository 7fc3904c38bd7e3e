import { deepEqual, match } from "node:assert/strict";
import { it } from "node:test";
import { inBrowser } from "./harness/browser.js";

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

  it("refuses what cannot be a picture", async () => {
    match(await received("float32", [2, 5]), /^input 'x': a picture needs three axes or four/);
    match(await received("float32", ["a", "b", "c"]), /needs a `layout`/);
    match(await received("int32", [3, 1, 2]), /cannot be given as int32/);
    match(await received("float32", [3, 1, 2], { mean: [1, 2] }), /one for each of 3 channels/);
    match(await received("uint8", [3, 1, 2], { mean: 1 }), /takes no `scale`/);
  });
});
