// One contestant's side of main.js.
import { CONTESTANTS } from "./contestants.js";

async function fetchFloats(url) {
  return new Float32Array(await (await fetch(url)).arrayBuffer());
}

function relativeError(actual, expected) {
  if (actual.length !== expected.length) return Number.POSITIVE_INFINITY;
  return Math.hypot(...expected.map((y, i) => actual[i] - y)) / Math.hypot(...expected);
}

/** Loads and runs once. Afterwards `measure()` runs again. Both give `{ ms, error }`. */
globalThis.start = async (index, folder) => {
  const [x, y] = await Promise.all(["x", "y"].map((name) => fetchFloats(`${folder}/${name}.f32`)));
  let run;
  globalThis.measure = async () => {
    const begin = performance.now();
    run ??= await CONTESTANTS[index].load(`${folder}/model.onnx`);
    const result = await run(x);
    return { ms: performance.now() - begin, error: relativeError(result, y) };
  };
  return globalThis.measure();
};

globalThis.renderers = async () => {
  const gl = new OffscreenCanvas(1, 1).getContext("webgl2");
  const { info } = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
  return {
    webgpu: info.description || `${info.vendor} ${info.architecture}`,
    webgl2: gl.getParameter(gl.getExtension("WEBGL_debug_renderer_info").UNMASKED_RENDERER_WEBGL),
  };
};
