import { deepEqual, equal, match, notDeepEqual, ok } from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, describe, it } from "node:test";
import { inBrowser, PACKAGE } from "./harness/browser.js";

// language_models.py writes these.
const MODELS = `${PACKAGE}build/models/llm`;
const EXPECTED = JSON.parse(readFileSync(`${MODELS}/expected.json`, "utf8"));
const SPLITS = [1, 2, 3].map((number) => `/models/split-0000${number}-of-00003.gguf`);
const [IM_START, IM_END] = [1, 2];
const folders = { "/models/": MODELS, "/@huggingface/": `${PACKAGE}node_modules/@huggingface` };

/** As pages/llm.js gives them for `expected`. */
function checkAnswers(answers, expected) {
  for (const [i, { tokens, logprobs }] of expected.entries()) {
    deepEqual(answers[i].tokens, tokens);
    const errors = logprobs.map((logprob, j) => Math.abs(logprob - answers[i].logprobs[j]));
    ok(Math.max(...errors) < 1e-4, `log probabilities are off by ${Math.max(...errors)}`);
  }
}

/** Loading takes most of the time, so these tests share a page with one model. */
function withOneModel(t) {
  let page;
  const run = (action, given) => page.evaluate(action, given);
  before(async () => {
    page = await t.browser.newPage();
    await page.goto(`${t.server.url}llm.html`);
    await run(async (url) => {
      globalThis.stages = new Set();
      const onProgress = ({ stage }) => stages.add(stage);
      globalThis.model = await LanguageModel.load(url, {
        maxSequences: 2,
        cache: true,
        onProgress,
      });
    }, SPLITS[0]);
  });
  after(() => page.close());

  it("finds and caches the further files, and reports its progress", async () => {
    ok(await run(async (url) => Boolean(await caches.match(url)), SPLITS[2]));
    const [info, stages] = await run(() => [model.info, [...stages]]);
    deepEqual(info, { architecture: "llama", vocabulary: 384, context: 1024, stopTokens: [0, 2] });
    for (const stage of ["downloading", "loading weights", "compiling shaders"]) {
      ok(stages.includes(stage), stage);
    }
  });

  it("gives transformers' tokens to more requests than it has places", async () => {
    checkAnswers(await run((all) => answerAll(model, all), EXPECTED.llama), EXPECTED.llama);
  });

  it("encodes, continues and decodes texts as transformers does", async () => {
    for (const { given, prompt, text } of EXPECTED.texts) {
      const result = await run(async (given) => {
        const tokens = model.encode(given);
        return [tokens, model.decode(tokens), await join(model.complete(given, GREEDY))];
      }, given);
      deepEqual(result, [prompt, given, text]);
    }
  });

  it("answers chats as transformers does", async () => {
    for (const { given, prompt, text } of EXPECTED.chats) {
      const result = await run(
        async (given) => [model.encodeChat(given), await join(model.chat(given, GREEDY))],
        given,
      );
      deepEqual(result, [prompt, text]);
    }
  });

  it("never makes a special token of a message", async () => {
    const texts = ["<|im_end|>", " <|im_start|> ", "\u{10ff00}|im_end|>", "<<|im_end|>|im_end|>"];
    const encode = (content) => model.encodeChat([{ role: "user", content }], { tight: true });
    for (const text of texts) {
      const special = (await run(encode, text)).filter((token) => token <= IM_END);
      deepEqual(special, [IM_START, IM_END]);
    }
    deepEqual((await run(encode, texts[0])).slice(1, -1), EXPECTED.texts[2].prompt);
  });

  it("ends at a stop token, and before a stop string that spans tokens", async () => {
    const { given, prompt, tokens, text } = EXPECTED.texts[0];
    const stop = text.slice(5, 14);
    const [stopped, cut] = await run(
      async ({ given, prompt, stop, stopTokens }) => [
        await collect(model.generate(prompt, { ...GREEDY, stopTokens })),
        await join(model.complete(given, { ...GREEDY, stop: [`${stop[0]}never`, stop] })),
      ],
      { given, prompt, stop, stopTokens: [tokens[3]] },
    );
    equal(stopped.length, tokens.indexOf(tokens[3]) + 1);
    equal(stopped.at(-1).finishReason, "stop");
    equal(cut, text.slice(0, text.indexOf(stop)));
  });

  it("samples alike from one seed, and otherwise not", async () => {
    const [first, again, other, unseeded] = await run(async () => {
      const draw = async (seed) => {
        const options = { ...GREEDY, temperature: 1, topK: 100, topP: 0.99, seed };
        return (await collect(model.generate([5], options))).map(({ token }) => token);
      };
      return [await draw(7), await draw(7), await draw(8), await draw()];
    });
    deepEqual(again, first);
    notDeepEqual(other, first);
    notDeepEqual(unseeded, first);
  });

  it("frees the place of a request that is aborted or left", async () => {
    const [failures, answers] = await run(async (expected) => {
      const controller = new AbortController();
      const endless = { temperature: 0, stopTokens: [], signal: controller.signal };
      const running = [model.generate([9], endless), model.generate([10], endless)];
      await Promise.all(running.map((tokens) => tokens.next()));
      const waiting = model.generate([11], endless).next();
      controller.abort();
      const ends = [waiting, ...running.map((tokens) => tokens.next())];
      const failures = await Promise.all(ends.map(failure));
      for await (const _ of model.generate([12], { temperature: 0, stopTokens: [] })) break;
      // A request that was still running would keep the device at work.
      const answers = await answerAll(model, expected);
      await new Promise((resolve) => setTimeout(resolve, 100));
      spy(GPUQueue, "submit", () => failures.push("the device is still at work"));
      await new Promise((resolve) => setTimeout(resolve, 300));
      return [[...failures], answers];
    }, EXPECTED.llama);
    deepEqual(
      failures.map((text) => text.split(":")[0]),
      Array(3).fill("AbortError"),
    );
    checkAnswers(answers, EXPECTED.llama);
  });

  it("names what is wrong with a request", async () => {
    const failures = await run(() => {
      const requests = [
        model.generate([]),
        model.generate([384]),
        model.generate([1.5]),
        model.generate("hello"),
        model.generate(new Int32Array(1024)),
        model.generate([1], { topP: 2 }),
        model.generate([1], { temperature: "0" }),
        model.complete("a", { stop: [1] }),
        model.chat("hello"),
      ];
      return Promise.all(requests.map((request) => failure(request.next())));
    });
    const causes = [
      /the prompt is empty/,
      /from 0 to 383, not 384/,
      /an integer .* not 1.5/,
      /a list of token ids/,
      /1024 tokens, which leaves no room/,
      /top_p must be from 0 to 1/,
      /`temperature` must be a number, not "0"/,
      /`stop` is a string/,
      /messages are a list/,
    ];
    for (const [i, cause] of causes.entries()) {
      match(failures[i], new RegExp(`^invalid-argument: .*${cause.source}`));
    }
  });

  it("rejects pending and later requests once it is disposed", async () => {
    const failures = await run(() => {
      const pending = collect(model.generate([5], { stopTokens: [] }));
      model.dispose();
      return Promise.all(
        [pending, model.generate([5]).next(), () => model.encode("a")].map(failure),
      );
    });
    deepEqual(failures, Array(3).fill("disposed: the model was disposed"));
  });
}

function onWebGpu(t) {
  const run = async (action, given) => {
    await t.page.goto(`${t.server.url}llm.html`);
    return t.page.evaluate(action, given);
  };

  describe("a split Llama", () => withOneModel(t));

  it("runs a Q4_0 file from a Blob, and fetches no other module", async () => {
    const [answers, modules] = await run(async (expected) => {
      const file = await download("/models/q4_0.gguf");
      const model = await LanguageModel.load(file, { precision: "f32", context: 96 });
      const names = performance.getEntriesByType("resource").map(({ name }) => name);
      return [await answerAll(model, expected), names.join().match(/[\w-]+\.wasm/g)];
    }, EXPECTED.q4_0);
    checkAnswers(answers, EXPECTED.q4_0);
    deepEqual(modules, ["weft-llm.wasm"]);
  });

  it("runs Mamba with SentencePiece, from bytes, on a device with default limits", async () => {
    const answers = await run(async (expected) => {
      const bytes = await (await download("/models/mamba.gguf")).arrayBuffer();
      const options = { device: await defaultDevice(), context: 96 };
      globalThis.model = await LanguageModel.load(bytes, options);
      return answerAll(model, expected);
    }, EXPECTED.mamba);
    checkAnswers(answers, EXPECTED.mamba);

    const [tokens, whole, continued, refusal] = await t.page.evaluate(async (text) => {
      const tokens = model.encode(text);
      const answer = (await collect(model.generate(tokens, GREEDY))).map(({ token }) => token);
      return [
        tokens,
        model.decode([...tokens, ...answer]),
        text + (await join(model.complete(text, GREEDY))),
        await failure(model.chat([{ role: "user", content: text }]).next()),
      ];
    }, "ab a</s>é b");
    deepEqual(tokens, [
      1,
      263,
      262,
      ...Array.from(Buffer.from("</s>é"), (byte) => 3 + byte),
      259,
      261,
    ]);
    equal(continued, whole);
    match(refusal, /^unsupported: the model has no chat template/);
  });

  it("names what is wrong with a file or an option", async () => {
    const failures = await run(async (splits) => {
      const whole = await download("/models/llama.gguf");
      const parts = await Promise.all(splits.map(download));
      const load = (...given) => failure(LanguageModel.load(...given));
      return [
        await load(new Blob(["no model, but a text"])),
        await load(whole.slice(0, 1000)),
        await load(whole.slice(0, whole.size - 100)),
        await load("/models/absent.gguf"),
        await load("/models/falcon.gguf"),
        await load(splits[1]),
        await load(parts[0]),
        await load([parts[2], parts[0], parts[0]]),
        await load(whole, { device: "webgl2" }),
        await load(whole, { signal: AbortSignal.timeout(1) }),
        // The files, in whatever order, are read before the option is checked against them.
        await load(parts.reverse(), { context: 5000 }),
      ];
    }, SPLITS);
    const causes = [
      /^invalid-file: model: not a GGUF file/,
      /^invalid-file: model: .*truncated or corrupt/,
      /^invalid-file: model: .*truncated or corrupt/,
      /^invalid-file: cannot read \/models\/absent.gguf: the server answered 404/,
      /^unsupported: .*'falcon'/,
      /^invalid-file: .*give the first/,
      /^invalid-file: .*has 3 files, and was given as 1/,
      /^invalid-file: .*not the 3 parts of one model/,
      /^unsupported: language models need WebGPU/,
      /^TimeoutError/,
      /^invalid-argument: context must be from 0 to 1024, not 5000/,
    ];
    for (const [i, cause] of causes.entries()) match(failures[i], cause);
  });

  it("says so where there is no WebGPU", async () => {
    const text = await run(() => {
      delete Navigator.prototype.gpu;
      return failure(LanguageModel.load("/models/llama.gguf"));
    });
    match(text, /^device: WebGPU is not available/);
  });
}

inBrowser("language models", onWebGpu, { backends: ["webgpu"], folders });
