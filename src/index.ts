export type { GpuUsage } from './calls/attributes.ts';
export type { GpuStatus } from './engine/health.ts';
export {
  GpuInstrumentation,
  type GpuInstrumentationConfig,
  type GpuReading,
  registerGpuInstrumentation,
} from './instrumentation.ts';
export type { Problem as GpuProblem } from './model/problems.ts';
export type { Device as GpuDevice } from './model/reading.ts';
export type { GpuOptions, ServerOptions } from './options/types.ts';
export type { GpuCall } from './otel/call-listeners.ts';
export { startGpuSpan, withGpuSpan } from './otel/sdk/gpu-span.ts';
export type { OtlpOptions, SpanPredicate } from './otel/settings.ts';
