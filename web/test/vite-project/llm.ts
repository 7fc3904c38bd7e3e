// Only the module can tell that this is no model, so the error shows that Vite serves it.
import { WeftError } from "weft-gpu";
import { LanguageModel } from "weft-gpu/llm";

const output = document.querySelector("output");
LanguageModel.load(new URL("./dense.onnx", import.meta.url)).then(
  (model) => output?.append(model.info.architecture),
  (error) => output?.append(error instanceof WeftError ? error.message : "another error"),
);
