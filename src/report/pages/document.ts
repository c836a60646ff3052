import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { html, Markup } from './markup.ts';
import type { PageData } from './page-data.ts';
import { STYLE } from './style.ts';

/** A whole page in one file. Its policy lets no other script run, and nothing be fetched from elsewhere. */
export function documentOf(title: string, body: Markup, data: PageData): string {
  const script = readFileSync(new URL('./page.js', import.meta.url), 'utf8').replace(/<(?=\/script|!--)/gi, '\\x3c');
  const policy = [
    "default-src 'none'",
    `script-src 'sha256-${createHash('sha256').update(script).digest('base64')}'`,
    "style-src 'unsafe-inline'",
    'img-src data:',
    ...(data.page === 'live' ? ["connect-src 'self'"] : []),
  ];
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy.join('; ')}">
<link rel="icon" href="data:,">
<title>${title} · otel-gpu</title>
<style>${new Markup(STYLE)}</style>
</head>
<body>
<main>
<h1>${title}</h1>
<noscript><p class="notice">The charts need JavaScript.</p></noscript>
${body}
</main>
<script id="data" type="application/json">${new Markup(JSON.stringify(data).replaceAll('<', '\\u003c'))}</script>
<!-- Includes Apache ECharts (Apache-2.0, The Apache Software Foundation) and ZRender (BSD-3-Clause, Baidu Inc.). -->
<script>${new Markup(script)}</script>
</body>
</html>
`.source;
}
