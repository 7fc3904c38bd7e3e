import { type DeviceInfo, type ErrorKind, type Input, Model, WeftError } from "weft-gpu";
import { DataFiles } from "./data-files.js";
import { byId, element, note, printable } from "./dom.js";
import { onDrop } from "./drop.js";
import { Form } from "./form.js";
import * as format from "./format.js";
import { medianMs, profile } from "./measure.js";
import { Pad, SAMPLES } from "./pad.js";
import { digitOf, digitView, figureViews, kernelViews, outputView } from "./results.js";
import { setStatus, showError, showProgress, showWarning } from "./status.js";

const BUNDLED = "digits.onnx";
const API_NAMES = { webgpu: "WebGPU", webgl2: "WebGL2" };
/** After these a model must be loaded again. */
const FATAL_KINDS: ErrorKind[] = ["device-lost", "device", "out-of-memory", "internal"];

/** The user's files. Without them the model is the bundled one. */
let opened: { file: File; data: DataFiles; picture?: ImageBitmap } | undefined;
let backend: "auto" | DeviceInfo["backend"] = "auto";
let loading: AbortController | undefined;
let current: { model: Model; loadMs: number } | undefined;
let form: Form | undefined;
/** Runs take turns, and one that a later request has overtaken is left out. */
let lastRun = Promise.resolve();
let requests = 0;
/** A device that is lost again before any result is not retried without end. */
let mayRecover = true;

const pad = new Pad(byId("pad"), requestRun);
const picker = byId<HTMLInputElement>("files");
const radios = [...byId("backends").querySelectorAll("input")];

function showDevice({ backend, name, isSoftware }: DeviceInfo): void {
  for (const radio of radios) radio.checked = radio.value === backend;
  byId("device").textContent = isSoftware ? `Software rendering: ${name}` : name;
}

function clearResults(text: string): void {
  byId("result").replaceChildren(note(text));
  byId("digit").textContent = "";
  byId("figures").replaceChildren();
  byId("kernels").replaceChildren(note("Nothing has run yet."));
}

function pickFiles(accept = ""): void {
  Object.assign(picker, { accept, value: "" }).click();
}

function unload(): void {
  loading?.abort();
  current?.model.dispose();
  loading = current = undefined;
}

function askForMissingFiles(data: DataFiles): void {
  const names = new Intl.ListFormat("en").format(data.missing.map((name) => `“${name}”`));
  if (names) setStatus(`This model keeps its weights in ${names}. Drop or open that here too.`);
}

function loadModel(signal: AbortSignal): Promise<Model> {
  const data = opened?.data;
  const externalData = (path: string) => {
    const file = data?.find(path);
    if (data) askForMissingFiles(data);
    return file;
  };
  return Model.load(opened?.file ?? BUNDLED, {
    device: backend,
    externalData,
    signal,
    onProgress: (progress) => signal.aborted || showProgress(progress),
    onWarning: (text) => signal.aborted || showWarning(text),
  });
}

function showForm(model: Model, picture?: ImageBitmap): void {
  form = new Form(model.inputs, () => pickFiles("image/*"));
  byId("fields").replaceChildren(...form.views);
  byId("form").hidden = false;
  if (picture) form.setPicture(picture);
}

/** `reason` is shown as a warning, if the page itself decided to load. */
async function load(reason?: string): Promise<void> {
  unload();
  loading = new AbortController();
  const { signal } = loading;

  byId("model-name").textContent = printable(opened?.file.name ?? "Handwritten digits");
  byId("digits").hidden = opened !== undefined;
  byId("bundled").hidden = opened === undefined;
  byId("form").hidden = form === undefined;
  byId("device").textContent = "";
  byId("warnings").replaceChildren();
  if (reason) showWarning(reason);
  showError();
  clearResults("No model is loaded.");
  setStatus("Loading…", Number.NaN);

  const start = performance.now();
  try {
    const model = await loadModel(signal);
    current = { model, loadMs: performance.now() - start };
    loading = undefined;
    showDevice(model.device);
    if (opened && !form) showForm(model, opened.picture);
    requestRun();
  } catch (error) {
    if (signal.aborted) return;
    loading = undefined;
    if (error instanceof WeftError && error.kind === "device" && backend !== "auto") {
      backend = "auto";
      return load(error.message);
    }
    setStatus(current ? "The model has not run." : "The model did not load.");
    showError(error);
  }
}

async function inputValues(): Promise<Record<string, Input> | undefined> {
  if (form) return form.values();
  const picture = pad.picture();
  return picture && { picture };
}

async function run(model: Model, loadMs: number): Promise<void> {
  const inputs = await inputValues();
  if (!inputs) return clearResults("Draw a digit.");
  const outputs = await model.run(inputs);
  const views = opened
    ? Object.entries(outputs).map(([name, tensor]) => outputView(name, tensor))
    : digitView(outputs.probabilities);
  byId("result").replaceChildren(...views);
  if (!opened) byId("digit").textContent = digitOf(outputs.probabilities);
  mayRecover = true;

  setStatus("Timing…", Number.NaN);
  const figures = {
    "Run, median": format.milliseconds(await medianMs(model, inputs)),
    Load: format.milliseconds(loadMs),
    "Peak device memory": format.bytes(model.memory().peakBytes),
  };
  byId("figures").replaceChildren(...figureViews(figures));
  const api = API_NAMES[model.device.backend];
  const kernels = model.device.hasTimestamps
    ? kernelViews(...(await profile(model, inputs)))
    : [note(`This browser gives ${api} no timer, so single kernels cannot be timed.`)];
  byId("kernels").replaceChildren(...kernels);
}

function handleFailedRun(error: unknown): void {
  const kind = error instanceof WeftError ? error.kind : undefined;
  if (kind === "device-lost" && mayRecover) {
    mayRecover = false;
    return void load("The browser took the GPU away, so the model was loaded again.");
  }
  if (kind && FATAL_KINDS.includes(kind)) unload();
  clearResults("There is no result.");
  setStatus("The run failed.");
  showError(error);
}

function requestRun(): void {
  if (!current && !loading) return void load();
  const request = ++requests;
  lastRun = lastRun.then(async () => {
    const loaded = current;
    if (!loaded || request !== requests) return;
    showError();
    setStatus("Running…", Number.NaN);
    try {
      await run(loaded.model, loaded.loadMs);
      if (loaded === current) setStatus(`Ready, on ${API_NAMES[loaded.model.device.backend]}.`);
    } catch (error) {
      if (loaded === current) handleFailedRun(error);
    }
  });
}

function open(files: typeof opened): Promise<void> {
  opened = files;
  form = undefined;
  return load();
}

function decode(file: File): Promise<ImageBitmap> {
  return createImageBitmap(file).catch(() => {
    throw new Error(`'${file.name}' is not a picture that this browser can read`);
  });
}

/** Takes a model, its external data and a picture, together or one after another. */
async function receive(files: File[]): Promise<void> {
  if (files.some(({ name }) => /\.gguf$/i.test(name))) {
    throw new Error("a .gguf file is a language model: open it in the chat, which is linked above");
  }
  const [model, secondModel] = files.filter(({ name }) => /\.onnx$/i.test(name));
  const [image, secondImage] = files.filter(({ type }) => type.startsWith("image/"));
  if (secondModel) throw new Error("open one .onnx file at a time");
  if (secondImage) throw new Error("open one picture at a time");
  const picture = image && (await decode(image));
  const others = files.filter((file) => file !== model && file !== image);
  if (model) {
    const data = new DataFiles();
    data.add(others);
    return open({ file: model, data, picture });
  }
  if (others.length > 0) addData(others);
  if (!picture) return;
  if (!opened) throw new Error("open a model of your own first, and then a picture for it");
  opened.picture = picture;
  form?.setPicture(picture);
  requestRun();
}

function addData(files: File[]): void {
  if (!opened || current) {
    throw new Error(`'${files[0].name}' is not an .onnx file, nor one that the model lacks`);
  }
  opened.data.add(files);
  // A file may also replace one that the loading refused.
  if (!loading) return void load();
  setStatus("Loading…", Number.NaN);
  askForMissingFiles(opened.data);
}

for (const [digit, sample] of SAMPLES.entries()) {
  const onclick = () => pad.show(sample);
  byId("samples").append(element("button", { type: "button", onclick }, String(digit)));
}
for (const radio of radios) {
  radio.addEventListener("change", () => {
    backend = radio.value as DeviceInfo["backend"];
    void load();
  });
}
byId("clear").addEventListener("click", () => pad.show());
byId("open").addEventListener("click", () => pickFiles());
byId("bundled").addEventListener("click", () => {
  byId("open").focus();
  void open(undefined);
});
byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  requestRun();
});
picker.addEventListener("change", () => receive([...(picker.files ?? [])]).catch(showError));
onDrop((files) => receive(files).catch(showError));

// This asks for a run, and so loads the model.
pad.show(SAMPLES[3]);
