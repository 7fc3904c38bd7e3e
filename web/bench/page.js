// Times one contestant on one model, for bench/web.py, which puts the job in the URL's fragment.
import { CONTESTANTS } from "./contestants.js";

const WARM_UP_RUNS = 5;
const BUDGET_MS = 1000;
const ARRAYS = { float32: Float32Array, int64: BigInt64Array };

const post = (path, body) => fetch(path, { method: "POST", body });
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** The elements are the end of the .npy file. */
async function fetchInput([name, { dtype, shape }]) {
  const file = await (await fetch(`/workload/inputs/${name}.npy`)).arrayBuffer();
  const size = shape.reduce((a, b) => a * b, ARRAYS[dtype].BYTES_PER_ELEMENT);
  return [name, { dtype, shape, data: new ARRAYS[dtype](file.slice(-size)) }];
}

async function timed(action) {
  const start = performance.now();
  const pending = action();
  const blockedMs = performance.now() - start;
  return { result: await pending, blockedMs, ms: performance.now() - start };
}

async function timeNetwork(contestant, job, inputs) {
  let run;
  const first = await timed(async () => {
    run = await contestant.network(job);
    await run(inputs);
  });
  const repeat = async (count) => {
    const times = [];
    let last;
    for (let spent = 0; times.length < count && spent < BUDGET_MS; spent += last.ms) {
      last = await timed(() => run(inputs));
      times.push({ ...last, result: undefined });
    }
    return { times, output: [last.result] };
  };
  await repeat(WARM_UP_RUNS);
  return { first, ...(await repeat(job.runs)) };
}

/** Feeds the reference's own tokens, so that no near tie derails the check. */
async function timeDecoder(contestant, job, { prompt, continuation }) {
  let decode;
  const first = await timed(async () => {
    decode = await contestant.decoder(job);
    return decode(prompt.data, 0);
  });
  const text = async () => {
    const steps = [];
    for (let i = 0; i < continuation.data.length; ++i) {
      const token = continuation.data.slice(i, i + 1);
      steps.push(await timed(() => decode(token, prompt.data.length + i)));
    }
    return steps;
  };
  await text();
  const afterPrompt = (await decode(prompt.data, 0)).slice(-job.outputShape[1]);
  const steps = await text();
  const output = [afterPrompt, ...steps.map(({ result }) => result)];
  return { first, times: steps, output };
}

async function measure(job) {
  const inputs = Object.fromEntries(await Promise.all(Object.entries(job.inputs).map(fetchInput)));
  // Asking for an adapter also starts the GPU process, which is no contestant's cost.
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("the browser offers no WebGPU adapter");
  const time = job.isDecoder ? timeDecoder : timeNetwork;
  const { first, times, output } = await time(CONTESTANTS[job.contestant], job, inputs);
  await post("/output", new Blob(output));
  const { vendor, architecture } = adapter.info;
  return {
    median_ms: median(times.map(({ ms }) => ms)),
    blocked_ms: median(times.map(({ blockedMs }) => blockedMs)),
    first_s: first.ms / 1000,
    adapter: `${vendor} ${architecture}`,
  };
}

const report = await measure(JSON.parse(decodeURIComponent(location.hash.slice(1)))).catch(
  (error) => ({ failure: String(error).split("\n")[0] }),
);
await post("/report", JSON.stringify(report));
