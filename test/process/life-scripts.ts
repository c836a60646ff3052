/** Starts an SDK whose exporter is synchronous. `reports.exported` lists what has reached it, in order. */
export function syncSdk(processor: 'SimpleSpanProcessor' | 'BatchSpanProcessor' = 'SimpleSpanProcessor') {
  return `
    const exported = [];
    const processor = new (sdkParts()).${processor}({
      export(spans, done) {
        exported.push(...spans.map(({ name, attributes }) => ({ name, joules: attributes['gpu.energy.joules'] })));
        report('exported', exported);
        done({ code: 0 });
      },
      shutdown: async () => {},
    });
    const sdk = startSdk({ spanProcessors: [processor], metricReaders: [], autoDetectResources: false });`;
}

export function exportedNames(app): string[] {
  return (app.reports.exported ?? []).map(({ name }) => name);
}
