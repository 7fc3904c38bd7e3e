// `node demo/serve.js [--port N]`
import { parseArgs } from "node:util";
import { serveDemo } from "./server.js";

const USUAL_PORT = 8000;

try {
  const { port } = parseArgs({ options: { port: { type: "string" } } }).values;
  const server = await serveDemo(Number(port ?? USUAL_PORT)).catch((error) => {
    if (port === undefined && error.code === "EADDRINUSE") return serveDemo(0);
    throw error;
  });
  console.log(`The demo is at ${server.url} (Ctrl-C stops it)`);
} catch (error) {
  console.error(`cannot serve the demo: ${error.message}`);
  process.exitCode = 1;
}
