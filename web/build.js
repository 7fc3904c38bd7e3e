// Packs the TypeScript, and what Emscripten left in build/, into dist/.
import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { shrink } from "./shrink/index.js";

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: ["src/index.ts"],
  outfile: "dist/weft.js",
  alias: { "weft-loader": "./build/weft.mjs" },
  bundle: true,
  format: "esm",
  minify: true,
  target: "es2022",
});
const wasm = shrink(
  readFileSync("build/weft.wasm"),
  readFileSync("build/weft.mjs.symbols", "utf8"),
);
writeFileSync("dist/weft.wasm", wasm.bytes);
writeFileSync("build/dist.symbols", wasm.symbols);

execFileSync("tsc", { stdio: "inherit" });
// tsc leaves out which package declares GPUDevice and GPUBuffer.
const types = "dist/types/index.d.ts";
writeFileSync(types, `/// <reference types="@webgpu/types" />\n${readFileSync(types, "utf8")}`);

// npm packs only the licence beside package.json.
copyFileSync("../LICENSE", "LICENSE");
