// Prints a float with the fewest digits that round-trip, spelled as the native build's fmt does.
export function shortestDecimal(value: number, isFloat32: boolean): string {
  if (!Number.isFinite(value)) return String(value).replace("inity", "").toLowerCase();
  if (value === 0) return Object.is(value, -0) ? "-0" : "0";
  let rounded = value;
  for (let digits = 1; isFloat32 && digits <= 9; ++digits) {
    rounded = Number(value.toPrecision(digits));
    if (Math.fround(rounded) === value) break;
  }
  const size = Math.abs(rounded);
  if (size >= 1e-4 && size < 1e16) return String(rounded);
  return rounded.toExponential().replace(/(e.)(\d)$/, (_, sign, digit) => `${sign}0${digit}`);
}
