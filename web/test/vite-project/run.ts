import { Model } from "weft-gpu";

export async function run(): Promise<string> {
  const model = await Model.load(new URL("./dense.onnx", import.meta.url));
  const { y } = await model.run({ x: Float32Array.of(1, 2) });
  if (y.dtype !== "float32") return y.dtype;
  const values: Float32Array = y.data;
  return `${model.device.backend} ${values}`;
}
