// DeviceTensor: an output that stays with its model, to be an input of a later run.
import { WeftError } from "./error.js";
import type { Session } from "./session.js";
import type { DType, Tensor } from "./tensor.js";

const forgotten = new FinalizationRegistry<() => void>((release) => release());

/** A tensor on a model's device. It never changes, and only that model takes it as an input. */
export class DeviceTensor {
  readonly dtype: DType;
  readonly shape: number[];
  readonly #session: Session;
  #id?: number;

  /** @internal */
  constructor(session: Session, id: number, dtype: DType, shape: number[]) {
    this.dtype = dtype;
    this.shape = shape;
    this.#session = session;
    this.#id = id;
    forgotten.register(this, releaser(session, id), this);
  }

  async read(): Promise<Tensor> {
    return this.#session.readKept(this.idIn(this.#session));
  }

  /** A copy, which you destroy. The model must have been loaded on your own GPUDevice. */
  toBuffer(): GPUBuffer {
    return this.#session.copyKept(this.idIn(this.#session));
  }

  /** Frees its memory. A cache grows in place only once the tensor before it is disposed. */
  dispose(): void {
    if (this.#id !== undefined) this.#session.releaseKept(this.#id);
    this.#id = undefined;
    forgotten.unregister(this);
  }

  /** @internal */
  idIn(session: Session): number {
    if (this.#id === undefined) throw new WeftError("disposed", "the tensor was disposed");
    if (session !== this.#session) {
      throw new WeftError("invalid-argument", "the tensor was kept by another model");
    }
    return this.#id;
  }
}

// Outside the class, the closure cannot hold the tensor.
function releaser(session: Session, id: number): () => void {
  return () => session.releaseKept(id);
}
