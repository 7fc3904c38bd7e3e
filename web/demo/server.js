import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { serve } from "../test/harness/server.js";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

/** Serves the demo on localhost, with the package as it is in dist/. Port 0 is any free one. */
export async function serveDemo(port) {
  const { outputFiles } = await build({
    entryPoints: [path("main.ts")],
    bundle: true,
    external: ["weft-gpu"],
    format: "esm",
    write: false,
  });
  const server = await serve({ "/": path("."), "/dist/": path("../dist") }, port);
  const script = outputFiles[0].contents;
  server.routes.set("/main.js", (response) => {
    response.writeHead(200, { "Content-Type": "text/javascript" }).end(script);
  });
  server.routes.set("/digits.onnx", readFileSync(path("../../examples/digits/digits.onnx")));
  return server;
}
