import { vi } from 'vitest';
import { report } from '../../src/cli/report.ts';

/** What `otel-gpu report` prints, without the cost of a process. */
export async function runReport(paths: string[], format: Parameters<typeof report>[1]['format'] = 'table') {
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  try {
    await report(paths, { format });
    return write.mock.calls.map(([text]) => text).join('');
  } finally {
    write.mockRestore();
  }
}
