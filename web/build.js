// Packs the TypeScript, and what Emscripten left in build/, into dist/.
import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { shrink } from "./shrink/index.js";

/** A plugin by which the imports that match stand for weft.js, beside the script being built. */
function fromMainScript(filter) {
  const external = () => ({ path: "./weft.js", external: true });
  return { name: "main script", setup: (it) => it.onResolve({ filter }, external) };
}

function pack(entry, script, settings) {
  const common = { bundle: true, format: "esm", minify: true, target: "es2022" };
  return build({ entryPoints: [entry], outfile: `dist/${script}`, ...common, ...settings });
}

rmSync("dist", { recursive: true, force: true });
await pack("src/bundle.ts", "weft.js", {
  alias: { "weft-loader": "./build/weft.mjs", "weft-core-loader": "./build/weft-core.mjs" },
});
await pack("src/onnxruntime/index.ts", "onnxruntime.js", {
  packages: "external",
  plugins: [fromMainScript(/^weft-gpu$/)],
});
await pack("src/llm/index.ts", "llm.js", {
  alias: { "weft-llm-loader": "./build/weft-llm.mjs" },
  external: ["@huggingface/*"],
  plugins: [fromMainScript(/^\.\.\//)],
});
for (const name of ["weft", "weft-core", "weft-llm"]) {
  const wasm = shrink(
    readFileSync(`build/${name}.wasm`),
    readFileSync(`build/${name}.mjs.symbols`, "utf8"),
  );
  writeFileSync(`dist/${name}.wasm`, wasm.bytes);
  writeFileSync(`build/${name}.dist.symbols`, wasm.symbols);
}

execFileSync("tsc", { stdio: "inherit" });
// TypeScript 5 lacks WebGPU's types. Later releases have them, and @webgpu/types would conflict.
for (const folder of ["dist/types", "dist/types/llm"]) {
  const types = '/// <reference types="@webgpu/types" />\nexport * from "./index.js";\n';
  writeFileSync(`${folder}/typescript-5.d.ts`, types);
}

// npm packs only the licence beside package.json.
copyFileSync("../LICENSE", "LICENSE");
