// Orders functions so that each finds much of its code in gzip's window.
import { OP } from "./binary.js";

/** Functions are compared by their n-grams: runs of this many instructions. */
const GRAM_LENGTH = 3;
/** About as many instructions as gzip can refer back to cheaply. */
const WINDOW = 8000;
/** A call of a function with a lower index takes two bytes, not three. */
const SHORT_INDICES = 128;

function gramsOf({ type, code }) {
  const words = code.map(({ op, index, rest }) => `${op}.${index ?? rest.toString("hex")}`);
  return [...new Set([type, ...words.map((_, i) => words.slice(i, i + GRAM_LENGTH).join())])];
}

/** The functions placed last, and for every function how much it has in common with them. */
class Window {
  #entries = [];
  #length = 0;

  #count(entry, step) {
    this.#length += step * entry.body.code.length;
    for (const gram of entry.grams) {
      const wasPresent = gram.count > 0;
      gram.count += step;
      if (wasPresent === gram.count > 0) continue;
      // A rare n-gram counts for more, as it has fewer other chances to be matched.
      const weight = step / Math.cbrt(gram.users.length);
      for (const user of gram.users) user.likeness += weight / user.grams.length;
    }
  }

  add(entry) {
    while (this.#length > WINDOW) this.#count(this.#entries.shift(), -1);
    this.#entries.push(entry);
    this.#count(entry, 1);
  }
}

function entriesOf(functions) {
  const grams = new Map();
  const entries = functions.map((body) => ({ body, grams: [], calls: 0, likeness: 0 }));
  const byIndex = new Map(entries.map((entry) => [entry.body.index, entry]));
  for (const entry of entries) {
    for (const key of gramsOf(entry.body)) {
      if (!grams.has(key)) grams.set(key, { users: [], count: 0 });
      grams.get(key).users.push(entry);
      entry.grams.push(grams.get(key));
    }
    for (const { op, index } of entry.body.code) {
      if (op === OP.call && byIndex.has(index)) ++byIndex.get(index).calls;
    }
  }
  return entries;
}

/** The most called functions come first. After them, each is the one most like those before it. */
export function orderBySimilarity({ functions, importCount }) {
  const left = entriesOf(functions).sort((a, b) => b.calls - a.calls);
  const mostAlike = () =>
    left.reduce((best, { likeness }, i) => (likeness > left[best].likeness ? i : best), 0);
  const window = new Window();
  return functions.map((_, i) => {
    const [next] = left.splice(importCount + i < SHORT_INDICES ? 0 : mostAlike(), 1);
    window.add(next);
    return next.body;
  });
}
