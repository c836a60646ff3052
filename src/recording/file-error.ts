/** A file that is not what it should be. Its message is one line, and names the file. */
export class FileError extends Error {}

export const notARun = (path: string, why?: string): FileError =>
  new FileError(`${path} is not a run of otel-gpu${why ? `: ${why}` : ''}`);

/** Throws unless `value` is the start of a file of this format that this release can read. */
export function checkFormat(path: string, value: unknown, format: string, newest: number): void {
  const fields: Record<string, unknown> = Object(value);
  if (fields.format !== format || typeof fields.version !== 'number') throw notARun(path);
  if (fields.version > newest) {
    throw new FileError(
      `${path} is from a newer otel-gpu (format version ${fields.version}; this reads up to ${newest})`,
    );
  }
}

/** `undefined` if it is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
