// The drawing pad of the bundled model.
import { context2d, element } from "./dom.js";

/** In a square of 100 by 100. */
type Stroke = { x: number; y: number }[];

/** The digits from 0, as SVG paths of one stroke. */
export const SAMPLES = [
  "M50 16C26 16 26 84 50 84S74 16 50 16",
  "M42 28L54 16L52 84",
  "M34 28C38 10 64 12 62 34C60 52 42 66 34 82H72",
  "M32 22C60 6 76 36 46 47C80 48 74 96 31 79",
  "M50 16L29 62H72H60V40L56 84",
  "M68 17H36L34 46C74 34 74 98 33 80",
  "M54 16C28 34 28 84 52 84C78 84 74 44 36 60",
  "M32 18H66L54 50H38H70H54L43 84",
  "M50 48C20 30 40 14 52 16C72 18 68 34 50 48C26 64 34 84 50 84C70 84 74 62 50 48",
  "M64 28C56 6 26 18 34 38C40 52 62 48 64 28C74 70 66 90 36 81",
];

function trace(path: string): Stroke {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", "path");
  shape.setAttribute("d", path);
  const length = Math.ceil(shape.getTotalLength());
  return Array.from({ length }, (_, distance) => shape.getPointAtLength(distance));
}

function paint(canvas: HTMLCanvasElement, strokes: Stroke[], lineWidth: number): void {
  const context = context2d(canvas);
  context.reset();
  context.scale(canvas.width / 100, canvas.height / 100);
  Object.assign(context, { lineWidth, lineCap: "round", lineJoin: "round", strokeStyle: "white" });
  for (const stroke of strokes) {
    context.beginPath();
    // The first point is repeated, so that a tap leaves a dot.
    for (const { x, y } of [stroke[0], ...stroke]) context.lineTo(x, y);
    context.stroke();
  }
}

export class Pad {
  readonly #canvas: HTMLCanvasElement;
  readonly #onChange: () => void;
  #strokes: Stroke[] = [];
  #sample?: string;

  constructor(canvas: HTMLCanvasElement, onChange: () => void) {
    this.#canvas = canvas;
    this.#onChange = onChange;
    const extend = ({ offsetX, offsetY }: PointerEvent) => {
      const scale = 100 / canvas.clientWidth;
      this.#strokes.at(-1)?.push({ x: offsetX * scale, y: offsetY * scale });
      this.#paint();
    };
    canvas.addEventListener("pointerdown", (event) => {
      if (!event.isPrimary) return;
      this.#strokes = this.#sample ? [[]] : [...this.#strokes, []];
      this.#sample = undefined;
      canvas.setPointerCapture(event.pointerId);
      extend(event);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (canvas.hasPointerCapture(event.pointerId)) extend(event);
    });
    canvas.addEventListener("lostpointercapture", onChange);
  }

  /** Shows a sample, which the next stroke replaces, or nothing. */
  show(sample?: string): void {
    this.#sample = sample;
    this.#strokes = sample ? [trace(sample)] : [];
    this.#paint();
    this.#onChange();
  }

  /** The drawing as the training data has its digits: centred, full height, bold and coarse. */
  picture(): ImageData | undefined {
    const points = this.#strokes.flat();
    if (points.length === 0) return undefined;
    const span = (values: number[]) => {
      const [low, high] = [Math.min(...values), Math.max(...values)];
      return { middle: (low + high) / 2, size: Math.max(high - low, 1) };
    };
    const across = span(points.map(({ x }) => x));
    const down = span(points.map(({ y }) => y));
    const scaleY = 86 / Math.max(down.size, across.size / 2);
    const scaleX = Math.min(scaleY, 48 / across.size);
    const fit = (stroke: Stroke) =>
      stroke.map(({ x, y }) => ({
        x: 50 + (x - across.middle) * scaleX,
        y: 50 + (y - down.middle) * scaleY,
      }));
    const fine = element("canvas", { width: 32, height: 32 });
    paint(fine, this.#strokes.map(fit), 16);

    const coarse = context2d(element("canvas", { width: 8, height: 8 }));
    coarse.fillRect(0, 0, 8, 8);
    coarse.imageSmoothingQuality = "high";
    coarse.drawImage(fine, 0, 0, 8, 8);
    return coarse.getImageData(0, 0, 8, 8);
  }

  #paint(): void {
    paint(this.#canvas, this.#strokes, 7);
  }
}
