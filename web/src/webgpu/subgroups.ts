// What a device's subgroups offer, of the things that Weft's kernels use.

/** Chromium has it only with `--enable-unsafe-webgpu`. */
export const MATRIX_FEATURE = "chromium-experimental-subgroup-matrix" as GPUFeatureName;
const MATRIX_SIDE = 16;

interface MatrixConfig {
  componentType: string;
  resultComponentType: string;
  M: number;
  N: number;
  K: number;
}

const isUsable = ({ componentType, resultComponentType, M, N, K }: MatrixConfig) =>
  componentType === "f16" &&
  resultComponentType === "f32" &&
  [M, N, K].every((side) => side === MATRIX_SIDE);

/** Each is zero if the device cannot use what it describes. */
export function subgroupLimits({ features, adapterInfo }: GPUDevice): Record<string, number> {
  // Kernels number their threads by subgroup.
  const hasSubgroups =
    features.has("subgroups") && navigator.gpu.wgslLanguageFeatures.has("subgroup_id");
  const info: Partial<GPUAdapterInfo> & { subgroupMatrixConfigs?: MatrixConfig[] } =
    (hasSubgroups && adapterInfo) || {};
  const { subgroupMinSize = 0, subgroupMaxSize = 0, subgroupMatrixConfigs = [] } = info;
  const hasMatrices =
    features.has(MATRIX_FEATURE) &&
    features.has("shader-f16") &&
    subgroupMinSize === subgroupMaxSize &&
    subgroupMatrixConfigs.some(isUsable);
  return { subgroupMinSize, subgroupMaxSize, subgroupMatrixSide: hasMatrices ? MATRIX_SIDE : 0 };
}
