// The chat page: loads a GGUF model, and streams its answers.
import { type Source, WeftError } from "weft-gpu";
import { LanguageModel, type Message, type Pieces } from "weft-gpu/llm";
import { explain } from "./chat-errors.js";
import { byId, element, printable } from "./dom.js";
import { onDrop } from "./drop.js";
import * as format from "./format.js";
import { setStatus, showError, showProgress, showWarning } from "./status.js";

const SAMPLING = { temperature: 0.7, topP: 0.95 };
/** Within this many pixels of its end, the conversation follows the answer. */
const FOLLOWING_DISTANCE = 48;

let model: LanguageModel | undefined;
let history: Message[] = [];
/** Ends the loading or the answer that is under way. */
let activity: AbortController | undefined;

const picker = byId<HTMLInputElement>("files");
const field = byId<HTMLTextAreaElement>("message");
const chooser = byId<HTMLDetailsElement>("chooser");
const conversation = byId("messages");

function showControls(): void {
  const isAnswering = Boolean(model && activity);
  byId("cancel").hidden = Boolean(model) || !activity;
  byId("restart").hidden = !model || history.length === 0;
  byId("stop").hidden = !isAnswering;
  byId("send").hidden = isAnswering;
  field.disabled = byId<HTMLButtonElement>("send").disabled = !model;
}

/** Runs `work` in place of the last activity, and shows its error. */
async function perform(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  activity?.abort();
  const own = new AbortController();
  activity = own;
  showError();
  showControls();
  try {
    await work(own.signal);
  } catch (error) {
    if (activity !== own) return;
    setStatus(own.signal.aborted ? "Stopped." : model ? "Ready." : "No model is loaded.");
    if (!own.signal.aborted) showError(explain(error));
  } finally {
    if (activity === own) activity = undefined;
    showControls();
  }
}

function clearConversation(): void {
  history = [];
  conversation.replaceChildren();
}

function unload(): void {
  model?.dispose();
  model = undefined;
  byId("model-name").textContent = "Choose a model";
  byId("warnings").replaceChildren();
  chooser.open = true;
}

async function load(source: Source | Source[], name: string): Promise<void> {
  unload();
  clearConversation();
  await perform(async (signal) => {
    setStatus("Loading…", Number.NaN);
    model = await LanguageModel.load(source, {
      signal,
      onProgress: (progress) => model || signal.aborted || showProgress(progress),
      onWarning: (text) => signal.aborted || showWarning(text),
    });
    byId("model-name").textContent = printable(name);
    chooser.open = false;
    setStatus(`Ready, on ${model.device.name}.`);
    if (!model.hasChatTemplate) showWarning("This model cannot chat, so it continues your text.");
  });
  field.focus();
}

function addBubble(role: "user" | "assistant", text: string): HTMLElement {
  const bubble = element("p", { className: role, dir: "auto", textContent: text });
  conversation.append(bubble);
  conversation.scrollTop = conversation.scrollHeight;
  return bubble;
}

/** Gives whether the answer was cut short. Its text goes into text nodes, never into markup. */
async function stream(pieces: Pieces, answer: Message): Promise<boolean> {
  const bubble = addBubble("assistant", "");
  try {
    for (;;) {
      const { done, value } = await pieces.next();
      if (done) return value === "length";
      const { scrollHeight, scrollTop, clientHeight } = conversation;
      answer.content += value;
      bubble.append(value);
      if (scrollHeight - scrollTop - clientHeight < FOLLOWING_DISTANCE) {
        conversation.scrollTop = conversation.scrollHeight;
      }
    }
  } finally {
    if (!answer.content) bubble.remove();
  }
}

async function answer(model: LanguageModel, content: string, signal: AbortSignal): Promise<void> {
  const messages = [...history, { role: "user", content }];
  const prompt = model.hasChatTemplate ? model.encodeChat(messages) : model.encode(content);
  if (prompt.length >= model.info.context) {
    throw new Error("That is more than the model can read. Shorten it, or start a new chat.");
  }
  const reply = { role: "assistant", content: "" };
  history = [...messages, reply];
  field.value = "";
  addBubble("user", content);
  setStatus("Answering…");
  const options = { ...SAMPLING, signal };
  const start = performance.now();
  const isCut = await stream(
    model.hasChatTemplate ? model.chat(messages, options) : model.complete(content, options),
    reply,
  );
  const time = format.milliseconds(performance.now() - start);
  setStatus(isCut ? "The model's context is full. Start a new chat." : `Answered in ${time}.`);
}

function send(): void {
  const [loaded, content] = [model, field.value.trim()];
  if (!loaded || activity || !content) return;
  void perform((signal) =>
    answer(loaded, content, signal).catch((error) => {
      const isFatal = error instanceof WeftError && error.kind !== "invalid-argument";
      if (isFatal && model === loaded) unload();
      throw error;
    }),
  );
}

function receive(files: File[]): void {
  const other = files.find(({ name }) => !/\.gguf$/i.test(name));
  if (other) showError(`“${other.name}” is not a .gguf file.`);
  else if (files.length > 0) void load(files, files[0].name);
}

onDrop(receive);
picker.addEventListener("change", () => receive([...(picker.files ?? [])]));
byId("open").addEventListener("click", () => Object.assign(picker, { value: "" }).click());
byId("source").addEventListener("submit", (event) => {
  event.preventDefault();
  const url = new URL(byId<HTMLInputElement>("url").value);
  void load(url, url.pathname.replace(/.*\//, "") || url.host);
});
byId("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  send();
});
field.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  send();
});
byId("cancel").addEventListener("click", () => activity?.abort());
byId("stop").addEventListener("click", () => {
  activity?.abort();
  field.focus();
});
byId("restart").addEventListener("click", () => {
  clearConversation();
  void perform(async () => setStatus("Ready."));
  field.focus();
});
