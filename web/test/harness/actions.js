// What Playwright cannot do in Firefox, done another way.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

let downloads;

/** A folder for Firefox's downloads, which lasts as long as the process. */
export function downloadsFolder() {
  if (downloads === undefined) {
    downloads = mkdtempSync(join(tmpdir(), "weft-downloads-"));
    process.on("exit", () => rmSync(downloads, { recursive: true }));
  }
  return downloads;
}

/** In Firefox, `fill` appends to a number field. */
export async function typeInto(field, text) {
  await field.press("ControlOrMeta+a");
  await field.pressSequentially(text);
}

/** Firefox saves a file without an event. Until it is whole, the file is empty or has a ".part". */
async function takeDownload(folder) {
  for (let tries = 0; tries < 600; ++tries) {
    await setTimeout(100);
    const [name, other] = readdirSync(folder);
    if (name === undefined || other !== undefined || name.endsWith(".part")) continue;
    const bytes = readFileSync(join(folder, name));
    if (bytes.length === 0) continue;
    rmSync(join(folder, name));
    return { name, bytes };
  }
  throw new Error("nothing was downloaded");
}

/** The `{ name, bytes }` of the file that `action` has the page save. */
export async function savedBy(page, action) {
  if (page.context().browser().browserType().name() !== "chromium") {
    await action();
    return takeDownload(downloadsFolder());
  }
  const [download] = await Promise.all([page.waitForEvent("download"), action()]);
  return { name: download.suggestedFilename(), bytes: readFileSync(await download.path()) };
}
