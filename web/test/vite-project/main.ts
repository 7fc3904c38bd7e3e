import { run } from "./run";

const worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
worker.onmessage = async ({ data }) => {
  const text = `page: ${await run().catch(String)}; worker: ${data}`;
  document.querySelector("output")?.append(text);
};
