// Resizes and normalises a bitmap or a video frame on the device, so its pixels never reach the host.
import { makeContext } from "../canvas.js";
import type { Picture } from "../image.js";
import type { Device } from "./device.js";
import { submit } from "./objects.js";

const THREADS = 64;
const MOST_GROUPS_IN_A_ROW = 32768;
const ELEMENTS_PER_WORD = { float32: 1, float16: 2, uint8: 4 };

// A thread writes one word. The filter is a triangle, widened where the picture shrinks.
const SHADER = `
struct Settings {
  factors: vec4f, offsets: vec4f, backdrop: vec4f,
  size: vec2u, channels: u32, planar: u32, per_word: u32,
}
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var<uniform> settings: Settings;
@group(0) @binding(2) var<storage, read_write> words: array<u32>;
@group(0) @binding(3) var<storage, read_write> is_transparent: atomic<u32>;

fn resized(pixel: vec2u) -> vec4f {
  let source = vec2f(textureDimensions(picture));
  let ratio = source / vec2f(settings.size);
  let centre = (vec2f(pixel) + 0.5) * ratio;
  let reach = max(ratio, vec2f(1));
  let first = vec2u(max(centre - reach + 0.5, vec2f(0)));
  let end = vec2u(min(centre + reach + 0.5, source));
  var sum = vec4f(0);
  var total = 0.0;
  for (var y = first.y; y < end.y; y++) {
    for (var x = first.x; x < end.x; x++) {
      let near = max(1 - abs(vec2f(vec2u(x, y)) + 0.5 - centre) / reach, vec2f(0));
      sum += near.x * near.y * round(255 * textureLoad(picture, vec2u(x, y), 0));
      total += near.x * near.y;
    }
  }
  return sum / total;
}

fn element(index: u32) -> f32 {
  let pixels = settings.size.x * settings.size.y;
  if (index >= pixels * settings.channels) { return 0; }
  let pixel = select(index / settings.channels, index % pixels, settings.planar != 0);
  let channel = select(index % settings.channels, index / pixels, settings.planar != 0);
  var colour = resized(vec2u(pixel % settings.size.x, pixel / settings.size.x));
  if (settings.channels < 4 && colour.a < 254.99) {
    atomicStore(&is_transparent, 1);
    colour += settings.backdrop * (255 - colour.a) / 255;
  }
  let grey = dot(colour.rgb, vec3f(0.299, 0.587, 0.114));
  let value = select(colour[channel], grey, settings.channels == 1);
  return value * settings.factors[channel] + settings.offsets[channel];
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) id: vec3u) {
  let word = id.y * ${THREADS * MOST_GROUPS_IN_A_ROW} + id.x;
  if (word >= arrayLength(&words)) { return; }
  var values = vec4f(0);
  for (var i = 0u; i < settings.per_word; i++) { values[i] = element(word * settings.per_word + i); }
  switch settings.per_word {
    case 1: { words[word] = bitcast<u32>(values.x); }
    case 2: { words[word] = pack2x16float(values.xy); }
    default: { words[word] = pack4x8unorm(values / 255); }
  }
}`;

function settingsOf(picture: Picture): Uint32Array<ArrayBuffer> {
  const { factors, offsets, backdrop, width, height, channels, isPlanar, dtype } = picture;
  const floats = new Float32Array(20);
  for (const [i, vector] of [factors, offsets, backdrop].entries()) floats.set(vector, 4 * i);
  const words = new Uint32Array(floats.buffer);
  const perWord = ELEMENTS_PER_WORD[dtype as keyof typeof ELEMENTS_PER_WORD];
  words.set([width, height, channels, Number(isPlanar), perWord], 12);
  return words;
}

/** Keeps its texture and buffers for the next picture, which in a video has the same size. */
export class Pictures {
  readonly #device: Device;
  #kernel?: { pipeline: GPUComputePipeline; settings: GPUBuffer; flag: GPUBuffer };
  #texture?: GPUTexture;
  #result?: GPUBuffer;

  constructor(device: Device) {
    this.#device = device;
  }

  /** Submits the work before it returns. The result, of `size` bytes, lasts until the next call. */
  convert(picture: Picture, size: number): GPUBuffer {
    const { gpu, staging } = this.#device;
    const { pipeline, settings, flag } = this.#compiled();
    const texture = this.#upload(picture);
    if (this.#result?.size !== size) {
      this.#result?.destroy();
      this.#result = gpu.createBuffer({
        size,
        usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC,
      });
    }
    const resources = [
      texture.createView(),
      { buffer: settings },
      { buffer: this.#result },
      { buffer: flag },
    ];
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    const groups = Math.ceil(size / 4 / THREADS);
    gpu.queue.writeBuffer(settings, 0, settingsOf(picture));
    submit(gpu, (encoder) => {
      encoder.clearBuffer(flag);
      const pass = encoder.beginComputePass();
      pass.setPipeline(pipeline);
      pass.setBindGroup(
        0,
        gpu.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }),
      );
      pass.dispatchWorkgroups(
        Math.min(groups, MOST_GROUPS_IN_A_ROW),
        Math.ceil(groups / MOST_GROUPS_IN_A_ROW),
      );
      pass.end();
    });
    const { onTransparent } = picture;
    if (onTransparent) {
      const use = (bytes: Uint8Array) => bytes[0] && onTransparent();
      // If this fails, so does the run.
      staging.read([{ source: flag, offset: 0, size: 4, use }]).catch(() => {});
    }
    return this.#result;
  }

  close(): void {
    for (const object of [
      this.#kernel?.settings,
      this.#kernel?.flag,
      this.#texture,
      this.#result,
    ]) {
      object?.destroy();
    }
  }

  #compiled() {
    const { gpu } = this.#device;
    const { UNIFORM, STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
    this.#kernel ??= {
      pipeline: gpu.createComputePipeline({
        layout: "auto",
        compute: { module: gpu.createShaderModule({ code: SHADER }) },
      }),
      settings: gpu.createBuffer({ size: 80, usage: UNIFORM | COPY_DST }),
      flag: gpu.createBuffer({ size: 4, usage: STORAGE | COPY_SRC | COPY_DST }),
    };
    return this.#kernel;
  }

  #upload({ image, source, channels }: Picture): GPUTexture {
    const { gpu } = this.#device;
    if (this.#texture?.width !== source.width || this.#texture.height !== source.height) {
      const { TEXTURE_BINDING, COPY_DST, RENDER_ATTACHMENT } = GPUTextureUsage;
      const usage = TEXTURE_BINDING | COPY_DST | RENDER_ATTACHMENT;
      this.#texture?.destroy();
      this.#texture = gpu.createTexture({ size: source, format: "rgba8unorm", usage });
    }
    // Premultiplied, the colour of a transparent pixel cannot seep into its neighbours.
    const target = { texture: this.#texture, premultipliedAlpha: channels < 4 };
    try {
      gpu.queue.copyExternalImageToTexture({ source: image }, target, source);
    } catch {
      // Not every browser copies from every kind of video, but all can draw it.
      const context = makeContext("2d", source, {});
      context.drawImage(image as CanvasImageSource, 0, 0);
      gpu.queue.copyExternalImageToTexture({ source: context.canvas }, target, source);
    }
    return this.#texture;
  }
}
