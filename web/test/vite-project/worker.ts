import { run } from "./run";

void run()
  .catch(String)
  .then((text) => postMessage(text));
