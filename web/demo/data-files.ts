// The files that hold a model's weights. A dropped file has no folder, so they go by name alone.

export class DataFiles {
  readonly #files = new Map<string, File>();
  /** The path in the model that each name stands for. */
  readonly #paths = new Map<string, string>();
  readonly #awaited = new Map<string, PromiseWithResolvers<File>>();

  /** The names that `find` is waiting for. */
  get missing(): string[] {
    return [...this.#awaited.keys()];
  }

  add(files: File[]): void {
    for (const file of files) {
      this.#files.set(file.name, file);
      this.#awaited.get(file.name)?.resolve(file);
      this.#awaited.delete(file.name);
    }
  }

  /** Waits for the file to be added, if it has not been. */
  find(path: string): File | Promise<File> {
    const parts = path.split(/[/\\]/).filter((part) => part !== ".");
    const [name, plain] = [parts[parts.length - 1], parts.join("/")];
    const other = this.#paths.get(name) ?? plain;
    if (other !== plain) {
      throw new Error(`this page cannot tell the model's files '${other}' and '${plain}' apart`);
    }
    this.#paths.set(name, plain);
    const file = this.#files.get(name);
    if (file) return file;
    const awaited = this.#awaited.get(name) ?? Promise.withResolvers<File>();
    this.#awaited.set(name, awaited);
    return awaited.promise;
  }
}
