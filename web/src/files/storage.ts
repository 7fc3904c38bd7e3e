// Keeps downloads in the browser's Cache Storage, for the next visit.
import { versionOf } from "./file.js";

/** The stored copy of `url`, unless its server now has another version. */
export async function findStored(cache: Cache, url: string | URL, signal: AbortSignal) {
  const stored = await cache.match(url);
  if (!stored) return undefined;
  // Without an answer, as when offline, the stored copy is the best there is.
  const current = await fetch(url, { method: "HEAD", cache: "no-cache", signal }).catch(() => {});
  return current?.ok && versionOf(current) !== versionOf(stored) ? undefined : stored.blob();
}

/** Streams `response` into the cache, and gives it back from there. */
export async function store(cache: Cache, url: string | URL, response: Response): Promise<Blob> {
  await cache.put(url, response);
  const stored = await cache.match(url);
  if (!stored) throw new Error("the browser dropped it at once");
  return stored.blob();
}
