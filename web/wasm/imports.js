// The functions of imports.h, as an Emscripten library.
addToLibrary({
  weft_event: (json) => Module.onEvent(json),
  weft_shortest_decimal: (value, isFloat32, text) => Module.writeDecimal(value, isFloat32, text),
  weft_gpu_limit: (name) => Module.gpu.limit(name),
  weft_gpu_has: (feature) => Module.gpu.has(feature),
  weft_gpu_allocate: (size, holdsUniforms) => Module.gpu.allocate(size, holdsUniforms),
  weft_gpu_compile: (json) => Module.gpu.compile(json),
  weft_gpu_bind: (program, ranges, count) => Module.gpu.bind(program, ranges, count),
  weft_gpu_record: (commands, count) => Module.gpu.record(commands, count),
  weft_gpu_release: (object) => Module.gpu.release(object),
  weft_gpu_write: (buffer, offset, bytes, size) => Module.gpu.write(buffer, offset, bytes, size),
  weft_gpu_write_remote: (buffer, offset, file, from, size) =>
    Module.gpu.writeRemote(buffer, offset, file, from, size),
  weft_gpu_submit: (batch) => Module.gpu.submit(batch),
  weft_gpu_submit_timed: (batch, times) => Module.gpu.submitTimed(batch, times),
  weft_gpu_read: (buffer, offset, bytes, size) => Module.gpu.read(buffer, offset, bytes, size),
  weft_gpu_next_finished: () => Module.gpu.nextFinished(),
  weft_gpu_failure: (message, capacity) => Module.gpu.describeFailure(message, capacity),
  weft_gpu_staging_change: () => Module.gpu.stagingChange(),
  weft_gpu_trim: () => Module.gpu.trim(),
  weft_gpu_wait: () => {
    throw new Error("the module tried to wait for the device");
  },
});
