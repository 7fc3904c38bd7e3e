// What the page is doing, and what went wrong.
import type { Progress } from "weft-gpu";
import { byId, element, printable } from "./dom.js";

/** `fraction` is NaN while busy for an unknown time, and left out when idle. */
export function setStatus(text: string, fraction?: number): void {
  const bar = byId<HTMLProgressElement>("progress");
  byId("status").textContent = printable(text);
  bar.hidden = fraction === undefined;
  if (fraction === undefined || !Number.isFinite(fraction)) bar.removeAttribute("value");
  else bar.value = fraction;
}

export function showProgress({ stage, done, total }: Progress): void {
  setStatus(`${stage[0].toUpperCase()}${stage.slice(1)}…`, done / total);
}

export function showError(error?: unknown): void {
  byId("error").hidden = error === undefined;
  const message = error instanceof Error ? error.message : String(error ?? "");
  byId("error").textContent = printable(message);
}

export function showWarning(text: string): void {
  byId("warnings").append(element("li", {}, text));
}
