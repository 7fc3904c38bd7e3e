// The type of the loader that Emscripten writes beside each module.
declare module "weft-loader" {
  export default function createModule(settings: object): Promise<unknown>;
}

declare module "weft-core-loader" {
  export default function createModule(settings: object): Promise<unknown>;
}

declare module "weft-llm-loader" {
  export default function createModule(settings: object): Promise<unknown>;
}
