// Says what went wrong in a visitor's words, and what to do. Weft's own message follows as detail.
import { type ErrorKind, WeftError } from "weft-gpu";

const ADVICE: Partial<Record<ErrorKind, string>> = {
  "invalid-file": "This is not a whole GGUF model. If it has several files, open them together.",
  unsupported: "Weft cannot run this model here. Try another one.",
  "out-of-memory": "The model does not fit in your GPU's memory. Try a smaller one.",
  device: "Your GPU cannot run the model. Try a smaller one, or another browser.",
  "device-lost": "The browser took the GPU away. Open the model again.",
  internal: "Weft has failed. Open the model again.",
};

function adviceFor({ kind, message }: WeftError): string | undefined {
  if (message.startsWith("WebGPU is not available")) {
    return "The chat needs WebGPU. Try a recent Chrome, Edge, Firefox or Safari.";
  }
  if (message.startsWith("cannot read")) {
    return "The file could not be read. If you gave an address, check it, or download the file and open it here.";
  }
  return ADVICE[kind];
}

export function explain(error: unknown): unknown {
  const advice = error instanceof WeftError && adviceFor(error);
  return advice ? `${advice} (${error.message})` : error;
}
