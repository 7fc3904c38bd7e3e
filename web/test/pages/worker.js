import { Model } from "/dist/weft.js";
import { dense } from "./onnx.js";

const model = await Model.load(dense());
const { y } = await model.run({ x: Float32Array.of(1, 2) });
postMessage([model.device.backend, [...y.data]]);
