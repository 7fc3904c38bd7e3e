// The page of bench/web_llm.py. A contestant loads the model, and gives a function that answers a
// prompt with `steps` decoding steps after its first token.

/** What llama.cpp has logged. */
const lines = [];

/** Timed by the page's clock, as the tokens reach it. */
async function weft(url, context, options) {
  const { LanguageModel } = await import("/dist/llm.js");
  const model = await LanguageModel.load(url, { context, ...options });
  const run = async (text, steps) => {
    const prompt = model.encode(text);
    const times = [];
    let cached;
    const start = performance.now();
    const greedy = { maxTokens: steps + 1, temperature: 0, stopTokens: [] };
    for await (const { reusedTokens } of model.generate(prompt, greedy)) {
      cached = reusedTokens;
      times.push(performance.now());
    }
    const [promptMs, decodingMs] = [times[0] - start, times.at(-1) - times[0]];
    return { promptMs, decodingMs, read: prompt.length - cached, count: times.length };
  };
  return { run, device: `WebGPU, ${model.device.name}` };
}

/** Timed by llama.cpp's own clock, which leaves out the messages to and from its worker. */
async function wllama(url, context, options) {
  const { Wllama } = await import("/wllama/index.js");
  const note = (...parts) => lines.push(parts.join(" "));
  const logger = { debug: note, log: note, warn: note, error: note };
  const model = new Wllama({ default: "/wllama/wasm/wllama.wasm" }, { logger });
  // Its fallback for older browsers comes from a CDN.
  model.setCompat(null);
  const file = await (await fetch(url)).blob();
  await model.loadModel([file], { n_ctx: context, n_parallel: 1, ...options });
  const run = async (prompt, steps) => {
    const greedy = { max_tokens: steps + 1, temperature: 0, top_k: 1, ignore_eos: true };
    // It crashes on an answer that is not UTF-8, as a random model's is, so one letter is favoured.
    const request = { prompt, cache_prompt: false, logit_bias: { a: 1000 }, ...greedy };
    const { timings } = await model.createCompletion(request);
    const { prompt_ms: promptMs, predicted_ms: decodingMs, predicted_n: count } = timings;
    return { promptMs, decodingMs, read: timings.prompt_n, count };
  };
  const isOnGpu = lines.some((line) => /WebGPU\S* model buffer size/.test(line));
  const device = isOnGpu ? "WebGPU" : `CPU, ${model.getNumThreads()} threads`;
  return { run, device };
}

const CONTESTANTS = {
  weft: [weft, {}],
  "weft-f32": [weft, { precision: "f32" }],
  wllama: [wllama, { flash_attn: true }],
  "wllama-no-flash": [wllama, { flash_attn: false }],
  "wllama-cpu": [wllama, { n_gpu_layers: 0 }],
};

/**
 * wllama takes no tokens. Letters and digits in turn are one token each, and the texts of different
 * runs begin differently, so that none is found in a cache.
 */
function promptText(run, length) {
  const character = (_, i) =>
    i % 2 ? (i >> 1) % 10 : String.fromCharCode(97 + ((run + 7 * i) % 26));
  return Array.from({ length }, character).join("");
}

function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

async function measure({ contestant, url, promptTokens, steps, runs }) {
  // Asking for an adapter also starts the GPU process, which is no contestant's cost.
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("the browser offers no WebGPU adapter");
  const [load, options] = CONTESTANTS[contestant];
  const context = 256 * Math.ceil((promptTokens + steps + 8) / 256);
  const start = performance.now();
  const { run, device } = await load(url, context, options);
  const loadMs = performance.now() - start;
  const results = [];
  for (let i = 0; i <= runs; ++i) {
    // The warm-up shows how many tokens the tokenizer adds.
    const added = i > 0 ? results[0].read - promptTokens : 0;
    results.push(await run(promptText(i, promptTokens - added), steps));
    const { count } = results[i];
    if (count !== steps + 1) throw new Error(`it gave ${count} tokens, not ${steps + 1}`);
  }
  const [warmUp, ...timed] = results;
  return {
    load_s: loadMs / 1000,
    first_prompt_s: warmUp.promptMs / 1000,
    prompt_rate: median(timed.map(({ read, promptMs }) => (1000 * read) / promptMs)),
    decoding_rate: median(timed.map(({ decodingMs }) => (1000 * steps) / decodingMs)),
    prompt_tokens: timed.map(({ read }) => read),
    adapter: `${adapter.info.vendor} ${adapter.info.architecture}`,
    device,
    log: lines.filter((line) => /webgpu|offloaded/i.test(line)).slice(0, 8),
  };
}

const report = await measure(JSON.parse(decodeURIComponent(location.hash.slice(1)))).catch(
  (error) => ({ failure: String(error).split("\n")[0], log: lines.slice(-12) }),
);
await fetch("/report", { method: "POST", body: JSON.stringify(report) });
