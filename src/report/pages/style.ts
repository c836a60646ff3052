import { DARK, LIGHT, type Theme } from '../charts/theme.ts';

const variables = ({ background, text, muted, rule, warning, colours }: Theme): string =>
  `--background: ${background}; --text: ${text}; --muted: ${muted}; --rule: ${rule}; --warning: ${warning}; --good: ${colours[2]};`;

export const STYLE = `
:root { color-scheme: light dark; ${variables(LIGHT)} }
@media (prefers-color-scheme: dark) { :root { ${variables(DARK)} } }
* { box-sizing: border-box; }
body { max-width: 1240px; margin: 0 auto; padding: 24px clamp(10px, 3vw, 32px) 48px; background: var(--background);
  color: var(--text); font: 15px/1.45 system-ui, sans-serif; }
h1 { margin: 0 0 4px; font-size: 24px; display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2;
  overflow: hidden; }
h2 { margin: 32px 0 10px; font-size: 17px; }
h1, dd, .notice { overflow-wrap: anywhere; }
p { margin: 6px 0; }
dl, dd, figure { margin: 0; }
dt, small, .muted { color: var(--muted); }
.notice { margin: 10px 0; padding: 8px 12px; border-left: 4px solid var(--warning); border-radius: 4px;
  background: color-mix(in srgb, var(--warning) 11%, transparent); }
summary { color: var(--warning); cursor: pointer; }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(130px, 1fr)); gap: 10px; margin: 18px 0; }
.tiles div, .chart, .gpu { border: 1px solid var(--rule); border-radius: 8px; overflow: hidden; }
.tiles div { padding: 8px 12px; }
.tiles dt { font-size: 13px; }
.tiles dd { font-size: 20px; font-weight: 600; }
.verdicts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 420px), 1fr)); gap: 0 24px;
  overflow-wrap: anywhere; }
.verdicts .tiles { grid-template-columns: repeat(auto-fit, minmax(105px, 1fr)); gap: 6px; margin: 0 0 10px; }
.verdicts .tiles div { display: grid; grid-template-rows: subgrid; grid-row: span 2; gap: 0; padding: 6px 8px; }
.verdicts .tiles dt { font-size: 12px; }
.verdicts small { display: block; font-size: 13px; color: var(--text); }
.chart { position: relative; }
.chart:has(:focus-visible) { outline: 2px solid var(--text); }
#chart { outline: 0; }
.facts { display: grid; grid-template-columns: max-content 1fr; gap: 4px 20px; }
figcaption { display: flex; flex-wrap: wrap; gap: 8px; align-items: center; margin-top: 8px; font-size: 13px; }
figcaption span { flex: 1 1 260px; }
button { padding: 5px 12px; border: 1px solid var(--muted); border-radius: 6px; background: none; color: inherit;
  font: inherit; cursor: pointer; }
button:hover { background: var(--rule); }
.scroll { max-height: 80vh; overflow: auto; }
table { width: 100%; border-spacing: 0; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 5px; border-bottom: 1px solid var(--rule); text-align: right; }
td { white-space: nowrap; }
th { background: var(--background); }
thead th { position: sticky; top: 0; z-index: 1; vertical-align: bottom; border-color: var(--muted); }
th button { padding: 0; border: 0; text-align: inherit; }
thead th { cursor: pointer; }
th[aria-sort] button { text-decoration: underline; }
th[aria-sort=ascending] button::before { content: '▲\\a0' / ''; }
th[aria-sort=descending] button::before { content: '▼\\a0' / ''; }
th small { display: block; font-weight: 400; }
tr > :first-child { position: sticky; left: 0; min-width: 140px; max-width: 280px; text-align: left;
  overflow-wrap: anywhere; }
thead tr > :first-child { z-index: 2; }
tbody th { font-weight: 400; }
tbody tr:hover > * { background: var(--rule); }
.outside { color: var(--muted); }
.total > * { position: sticky; bottom: 0; border-top: 1px solid var(--muted); background: var(--background);
  font-weight: 600; }
.total > :first-child { z-index: 1; }
@media (max-width: 600px) {
  .stages tr > :first-child { min-width: 30vw; max-width: 30vw; }
  .variants thead { display: none; }
  .variants, .variants tbody, .variants tr, .variants th { display: block; }
  .variants tr > :first-child { max-width: none; font-weight: 600; }
  .variants tr > * { position: static; border: 0; }
  .variants td { display: flex; justify-content: space-between; gap: 12px; padding-top: 0; }
  .variants td::before { content: attr(data-of); overflow: hidden; text-overflow: ellipsis; color: var(--muted); }
  .variants tr { border-bottom: 1px solid var(--rule); background: var(--background); }
  .variants .total { position: sticky; bottom: 0; }
}
.cursor, .tooltip { position: absolute; pointer-events: none; }
.cursor { border-left: 1px dashed var(--muted); }
.tooltip { width: max-content; max-width: min(640px, 100%); font-size: 12px; overflow-wrap: anywhere; }
.tooltip:not(:empty) { padding: 8px; border: 1px solid var(--muted); border-radius: 4px; background: var(--background); }
.tooltip p { margin: 0 0 2px; }
.tooltip table { font-size: 11px; }
.tooltip tr > * { position: static; min-width: 0; padding: 1px 4px; border: 0; overflow-wrap: normal; }
#status::before { content: '●'; margin-right: 6px; color: var(--warning); }
#status.running::before { color: var(--good); }
#gpus { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 460px), 1fr)); gap: 14px;
  margin: 16px 0; }
#age, .stale dd { color: var(--warning); }
.gpu.stale { border-color: var(--warning); }
.gpu h2 { margin: 12px 12px 6px; font-size: 16px; }
.gpu dl { display: flex; flex-wrap: wrap; gap: 4px 22px; margin: 0 12px; }
.gpu dt { font-size: 12px; }
.gpu dd { font-weight: 600; font-variant-numeric: tabular-nums; }
.gpu .notice { margin: 8px 12px; }
.processes { max-height: 260px; margin: 0 12px; overflow: auto; font-size: 12px; }
.processes tr > :first-child { position: static; min-width: 0; overflow-wrap: normal; }
.processes tr > :nth-child(2) { width: 100%; text-align: left; white-space: normal; overflow-wrap: anywhere; }
.processes tr > * { padding: 5px 8px; white-space: nowrap; }
.processes tr:last-child > * { border: 0; }
`;
