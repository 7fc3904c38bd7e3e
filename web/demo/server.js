import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { serve } from "../test/harness/server.js";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

/** Serves the demo on localhost, with the package as it is in dist/. Port 0 is any free one. */
export async function serveDemo(port) {
  const { outputFiles } = await build({
    entryPoints: [path("main.ts"), path("chat.ts")],
    outdir: "/",
    bundle: true,
    external: ["weft-gpu"],
    format: "esm",
    write: false,
  });
  const folders = {
    "/": path("."),
    "/dist/": path("../dist"),
    "/@huggingface/": path("../node_modules/@huggingface"),
  };
  const server = await serve(folders, port);
  for (const script of outputFiles) {
    server.routes.set(`/${basename(script.path)}`, (response) => {
      response.writeHead(200, { "Content-Type": "text/javascript" }).end(script.contents);
    });
  }
  server.routes.set("/digits.onnx", readFileSync(path("../../examples/digits/digits.onnx")));
  return server;
}
