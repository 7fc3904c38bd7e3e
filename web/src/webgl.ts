// The WebGL2 backend. It only makes a context: the module's GL device does all the drawing.
import type { Backend } from "./backend.js";
import { makeContext } from "./canvas.js";
import { WeftError } from "./error.js";
import type { Listener } from "./listener.js";
import type { Wasm } from "./wasm.js";

interface NativeInfo {
  name: string;
  isSoftware: boolean;
  limits: [string, number][];
  features: string[];
}

const ATTRIBUTES: WebGLContextAttributes = {
  antialias: false,
  depth: false,
  stencil: false,
  powerPreference: "high-performance",
};

export function openWebGl(wasm: Wasm, listener: Listener): Backend {
  const gl = makeContext("webgl2", { width: 1, height: 1 }, ATTRIBUTES);
  const loss = () =>
    gl.isContextLost() ? new WeftError("device-lost", "the WebGL2 context was lost") : undefined;
  const watching = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const close = () => {
    watching.abort();
    clearTimeout(timer);
    // A page may have only a few contexts, so this one does not wait to be collected.
    gl.getExtension("WEBGL_lose_context")?.loseContext();
  };

  const { GL } = wasm.exports;
  GL.makeContextCurrent(GL.registerContext(gl, { majorVersion: 2, enableExtensionsByDefault: 1 }));
  let native: NativeInfo;
  try {
    native = wasm.call<NativeInfo>("open_webgl");
  } catch (error) {
    close();
    throw error;
  }
  const reportLoss = () => {
    const error = loss();
    if (error) listener.onFailure(error);
  };
  gl.canvas.addEventListener("webglcontextlost", reportLoss, { signal: watching.signal });

  return {
    info: {
      ...native,
      backend: "webgl2",
      limits: Object.fromEntries(native.limits),
    },
    // WebGL has no event for a fence, whose state changes only between tasks.
    expectResult() {
      timer ??= setTimeout(() => {
        timer = undefined;
        listener.onFinished();
      });
    },
    loss,
    close,
  };
}
