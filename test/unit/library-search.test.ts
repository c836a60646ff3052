import { expect, test } from 'vitest';
import { libraryCandidates } from '../../src/backends/nvml/search.ts';

test("on Linux the loader's path comes first, then WSL2's and GKE's, and never the stub's unversioned name", () => {
  expect(libraryCandidates('linux', {})).toEqual([
    'libnvidia-ml.so.1',
    '/usr/lib/wsl/lib/libnvidia-ml.so.1',
    '/usr/local/nvidia/lib64/libnvidia-ml.so.1',
  ]);
});

test.for([
  [{ WINDIR: 'D:\\Win', ProgramFiles: 'E:\\Apps\\' }, 'D:\\Win', 'E:\\Apps'],
  // A worker thread's copy of the environment keeps each name's case, and Windows spells this one in lower case.
  [{ windir: 'D:\\Win', PROGRAMFILES: 'E:\\Apps' }, 'D:\\Win', 'E:\\Apps'],
  [{ SystemRoot: 'D:\\Win' }, 'D:\\Win', 'C:\\Program Files'],
  [{}, 'C:\\Windows', 'C:\\Program Files'],
  // A relative path would load whatever lies in the working folder.
  [{ WINDIR: '', ProgramFiles: '' }, 'C:\\Windows', 'C:\\Program Files'],
] as const)('on Windows with %j, System32 comes before NVSMI', ([env, windows, programs]) => {
  expect(libraryCandidates('win32', env)).toEqual([
    `${windows}\\System32\\nvml.dll`,
    `${programs}\\NVIDIA Corporation\\NVSMI\\nvml.dll`,
  ]);
});
