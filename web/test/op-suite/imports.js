// Overrides web/wasm/imports.js, which refuses to wait.
addToLibrary({
  weft_gpu_wait__async: true,
  weft_gpu_wait: () => Module.gpu.idle(),
});
