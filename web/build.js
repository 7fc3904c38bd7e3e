// Packs the TypeScript, and what Emscripten left in build/, into dist/.
import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { shrink } from "./shrink/index.js";

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: ["src/index.ts"],
  outfile: "dist/weft.js",
  alias: { "weft-loader": "./build/weft.mjs", "weft-core-loader": "./build/weft-core.mjs" },
  bundle: true,
  format: "esm",
  minify: true,
  target: "es2022",
});
await build({
  entryPoints: ["src/onnxruntime/index.ts"],
  outfile: "dist/onnxruntime.js",
  packages: "external",
  // The package's name stands for the script beside this one.
  plugins: [
    {
      name: "self",
      setup: (it) =>
        it.onResolve({ filter: /^weft-gpu$/ }, () => ({ path: "./weft.js", external: true })),
    },
  ],
  bundle: true,
  format: "esm",
  minify: true,
  target: "es2022",
});
for (const name of ["weft", "weft-core"]) {
  const wasm = shrink(
    readFileSync(`build/${name}.wasm`),
    readFileSync(`build/${name}.mjs.symbols`, "utf8"),
  );
  writeFileSync(`dist/${name}.wasm`, wasm.bytes);
  writeFileSync(`build/${name}.dist.symbols`, wasm.symbols);
}

execFileSync("tsc", { stdio: "inherit" });
// tsc leaves out which package declares GPUDevice and GPUBuffer.
const types = "dist/types/index.d.ts";
writeFileSync(types, `/// <reference types="@webgpu/types" />\n${readFileSync(types, "utf8")}`);

// npm packs only the licence beside package.json.
copyFileSync("../LICENSE", "LICENSE");
