const DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export function milliseconds(ms: number): string {
  if (ms >= 1000) return `${DIGITS.format(ms / 1000)} s`;
  return ms >= 1 ? `${DIGITS.format(ms)} ms` : `${DIGITS.format(ms * 1000)} µs`;
}

export function bytes(count: number): string {
  return count >= 1e6 ? `${DIGITS.format(count / 1e6)} MB` : `${DIGITS.format(count / 1e3)} KB`;
}

export function percent(fraction: number): string {
  return `${(100 * fraction).toFixed(1)}%`;
}

export function number(value: number | bigint): string {
  if (typeof value === "bigint" || Number.isSafeInteger(value)) return String(value);
  return value.toPrecision(4);
}

export function type(dtype: string | null, shape: readonly (number | string)[] | null): string {
  return `${dtype} [${shape?.map((axis) => (axis === "" ? "?" : axis)).join(", ") ?? "…"}]`;
}
