/** Spells out the characters that would hide, or reorder the text around them. */
export function printable(text: string): string {
  const escaped = (character: string) => `\\u{${character.charCodeAt(0).toString(16)}}`;
  return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, escaped);
}

/** Strings become text nodes, so a name from a model file is never read as markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.map((child) => (typeof child === "string" ? printable(child) : child)));
  return made;
}

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

export function note(text: string): HTMLElement {
  return element("p", { className: "quiet" }, text);
}

export function context2d(canvas: HTMLCanvasElement): CanvasRenderingContext2D {
  return canvas.getContext("2d", { willReadFrequently: true }) as CanvasRenderingContext2D;
}

export interface Bar {
  label: Node | string;
  detail?: string;
  value: number;
  amount: string;
}

/** A bar is full at `full`, by default the largest value. */
export function barChart(bars: Bar[], full = Math.max(...bars.map(({ value }) => value))) {
  const row = ({ label, detail, value, amount }: Bar) => {
    const bar = element("div", { className: "bar" });
    bar.style.width = `${full > 0 ? (100 * Math.max(value, 0)) / full : 0}%`;
    const details = detail ? [element("small", { title: printable(detail) }, detail)] : [];
    return element(
      "li",
      {},
      element("div", { className: "label" }, label, ...details),
      element("div", { className: "track" }, bar),
      element("div", { className: "amount" }, amount),
    );
  };
  return element("ol", { className: "bars" }, ...bars.map(row));
}
