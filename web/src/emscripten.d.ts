// The type of the loader that Emscripten writes beside the module.
declare module "weft-loader" {
  export default function createModule(settings: object): Promise<unknown>;
}
