// The types of progress, memory and profiling reports.
export interface Progress {
  /** Such as "downloading" or "compiling shaders". */
  stage: string;
  done: number;
  /** Zero if unknown. */
  total: number;
}

/** Of the buffers or textures that a model holds on its device. */
export interface MemoryReport {
  currentBytes: number;
  peakBytes: number;
  usage: { label: string; allocations: number; currentBytes: number; peakBytes: number }[];
}

/** One execution of a kernel, on the device's clock. */
export interface KernelRun {
  name: string;
  /** Such as "map" or "matmul". */
  kind: string;
  /** The ONNX nodes that were fused into it. */
  sources: string[];
  startMs: number;
  durationMs: number;
  workgroups: [number, number, number];
  bytes: number;
  flops: number;
}

/** Totals over the executions of one kernel. */
export interface KernelTotals {
  name: string;
  count: number;
  totalMs: number;
  minMs: number;
  maxMs: number;
  bytes: number;
  flops: number;
}

export interface Profile {
  /** The largest total first. */
  kernels: KernelTotals[];
  /** The last 4096 executions, oldest first. */
  history: KernelRun[];
}
