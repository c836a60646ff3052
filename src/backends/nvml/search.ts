import { win32 } from 'node:path';

/** Where to look for NVML, in order. The unversioned name is left out because it is often the toolkit's stub. */
export function libraryCandidates(platform: NodeJS.Platform, env: NodeJS.ProcessEnv): string[] {
  if (platform === 'win32') {
    // Unlike the main thread's, a worker's environment tells `windir` from `WINDIR`.
    const folder = (name: RegExp): string | undefined =>
      Object.entries(env).find(([key, value]) => name.test(key) && value)?.[1];
    return [
      win32.join(folder(/^(windir|SystemRoot)$/i) ?? 'C:\\Windows', 'System32', 'nvml.dll'),
      win32.join(folder(/^ProgramFiles$/i) ?? 'C:\\Program Files', 'NVIDIA Corporation', 'NVSMI', 'nvml.dll'),
    ];
  }
  // WSL2 and GKE keep the library off the loader's path.
  return ['libnvidia-ml.so.1', '/usr/lib/wsl/lib/libnvidia-ml.so.1', '/usr/local/nvidia/lib64/libnvidia-ml.so.1'];
}
