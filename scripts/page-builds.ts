import { readFileSync } from 'node:fs';
import type { Rolldown, UserConfig } from 'tsdown';
import { licenceNotices } from './licence-notices.ts';

const installed = (path: string): Buffer => readFileSync(new URL(`../node_modules/${path}`, import.meta.url));

/** resvg's package has no licence file. The MPL asks that recipients be told the terms and where the source is. */
function resvgNotice(): string {
  const { name, version } = JSON.parse(installed('@resvg/resvg-wasm/package.json').toString());
  return `resvg.wasm is index_bg.wasm of ${name} ${version}, unmodified. Copyright (c) 2021-present, yisibl.

It is subject to the terms of the Mozilla Public License, v. 2.0, which you can obtain at
https://mozilla.org/MPL/2.0/. Its source is at https://github.com/yisibl/resvg-js/tree/v${version}.
`;
}

/** What the PNG is drawn with, and the licence of the parts of d3 inside ECharts. */
const assets: Rolldown.Plugin = {
  name: 'figure-assets',
  generateBundle() {
    const files = {
      'DejaVuSans.ttf': installed('dejavu-fonts-ttf/ttf/DejaVuSans.ttf'),
      'DejaVuSans.LICENSES.txt': installed('dejavu-fonts-ttf/LICENSE'),
      'resvg.wasm': installed('@resvg/resvg-wasm/index_bg.wasm'),
      'resvg.LICENSES.txt': resvgNotice(),
      'd3.LICENSES.txt': installed('echarts/licenses/LICENSE-d3'),
    };
    for (const [fileName, source] of Object.entries(files)) this.emitFile({ type: 'asset', fileName, source });
  },
};

/** The files that the pages and figures read from beside the command. */
export const pageBuilds: UserConfig[] = [
  {
    entry: { page: 'src/report/pages/browser/main.ts' },
    outDir: 'dist/cli',
    platform: 'browser',
    target: 'es2022',
    format: 'iife',
    minify: true,
    dts: false,
    clean: false,
    report: false,
    deps: { onlyBundle: false },
    define: { 'process.env.NODE_ENV': '"production"' },
    checks: { pluginTimings: false },
    outputOptions: { entryFileNames: '[name].js' },
    plugins: [licenceNotices('page'), assets],
  },
];
