import { type DeviceInfo, type Input, Model, type Progress } from "weft-gpu";
import { byId, element, note, printable } from "./dom.js";
import { Form } from "./form.js";
import * as format from "./format.js";
import { medianMs, profile } from "./measure.js";
import { Pad, SAMPLES } from "./pad.js";
import { digitView, figureViews, kernelViews, outputView } from "./results.js";

const BUNDLED = "digits.onnx";
const API_NAMES = { webgpu: "WebGPU", webgl2: "WebGL2" };

/** The user's files. Without them the model is the bundled one. */
let opened: { file: File; externalData: Record<string, File> } | undefined;
let backend: "auto" | DeviceInfo["backend"] = "auto";
let loading = new AbortController();
let current: { model: Model; loadMs: number } | undefined;
let form: Form | undefined;
/** Runs take turns, and one that a later request has overtaken is left out. */
let lastRun = Promise.resolve();
let requests = 0;

const pad = new Pad(byId("pad"), requestRun);
const picker = byId<HTMLInputElement>("files");
const radios = [...byId("backends").querySelectorAll("input")];

/** `fraction` is NaN while busy for an unknown time, and left out when idle. */
function setStatus(text: string, fraction?: number): void {
  const bar = byId<HTMLProgressElement>("progress");
  byId("status").textContent = text;
  bar.hidden = fraction === undefined;
  if (fraction === undefined || !Number.isFinite(fraction)) bar.removeAttribute("value");
  else bar.value = fraction;
}

function showProgress({ stage, done, total }: Progress): void {
  setStatus(`${stage[0].toUpperCase()}${stage.slice(1)}…`, done / total);
}

function showError(error?: unknown): void {
  byId("error").hidden = error === undefined;
  const message = error instanceof Error ? error.message : String(error ?? "");
  byId("error").textContent = printable(message);
}

function showDevice({ backend, name, isSoftware }: DeviceInfo): void {
  for (const radio of radios) radio.checked = radio.value === backend;
  byId("device").textContent = isSoftware ? `Software rendering: ${name}` : name;
}

function clearResults(text: string): void {
  byId("result").replaceChildren(note(text));
  byId("figures").replaceChildren();
  byId("kernels").replaceChildren(note("Nothing has run yet."));
}

function pickFiles(accept = ""): void {
  Object.assign(picker, { accept, value: "" }).click();
}

async function load(): Promise<void> {
  loading.abort();
  loading = new AbortController();
  const { signal } = loading;
  current?.model.dispose();
  current = undefined;

  byId("model-name").textContent = printable(opened?.file.name ?? "Handwritten digits");
  byId("digits").hidden = opened !== undefined;
  byId("bundled").hidden = opened === undefined;
  byId("form").hidden = form === undefined;
  byId("device").textContent = "";
  byId("warnings").replaceChildren();
  showError();
  clearResults("No model is loaded.");
  setStatus("Loading…", Number.NaN);

  const start = performance.now();
  try {
    const model = await Model.load(opened?.file ?? BUNDLED, {
      device: backend,
      externalData: opened?.externalData,
      signal,
      onProgress: (progress) => signal.aborted || showProgress(progress),
      onWarning: (text) => signal.aborted || byId("warnings").append(element("li", {}, text)),
    });
    current = { model, loadMs: performance.now() - start };
    showDevice(model.device);
    if (opened && !form) {
      form = new Form(model.inputs, () => pickFiles("image/*"));
      byId("fields").replaceChildren(...form.views);
      byId("form").hidden = false;
    }
    requestRun();
  } catch (error) {
    if (signal.aborted) return;
    setStatus("The model did not load.");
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

function requestRun(): void {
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
      if (loaded !== current) return;
      clearResults("There is no result.");
      setStatus("The run failed.");
      showError(error);
    }
  });
}

function open(files: typeof opened): Promise<void> {
  opened = files;
  form = undefined;
  return load();
}

/** Takes a model with its external data, or a picture for the model that is open. */
async function receive(files: File[]): Promise<void> {
  if (files.length === 0) return;
  const models = files.filter(({ name }) => /\.onnx$/i.test(name));
  if (models.length > 1) throw new Error("open one .onnx file at a time");
  if (models.length === 1) {
    const externalData = Object.fromEntries(files.map((file) => [file.name, file]));
    return open({ file: models[0], externalData });
  }
  const [file] = files;
  if (!file.type.startsWith("image/")) {
    throw new Error(`'${file.name}' is not an .onnx file; external data comes along with one`);
  }
  if (!form) throw new Error("open a model of your own first, and then a picture for it");
  const image = await createImageBitmap(file).catch(() => {
    throw new Error(`'${file.name}' is not a picture that this browser can read`);
  });
  form?.setPicture(image);
  requestRun();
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
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  receive([...(event.dataTransfer?.files ?? [])]).catch(showError);
});

pad.show(SAMPLES[3]);
void load();
