// The script of every page. One bundle serves them all, since nearly all of it is ECharts.
import { comparisonChart } from '../../charts/comparison-chart.ts';
import { plotOf } from '../../charts/plot.ts';
import type { PageData } from '../page-data.ts';
import { byId } from './dom.ts';
import { showLive } from './live.ts';
import { mount } from './mount.ts';
import { showReport } from './report.ts';
import { offerSaving } from './save.ts';
import { offerSorting } from './sorting.ts';

const data: PageData = JSON.parse(byId('data').textContent ?? '');

for (const table of document.querySelectorAll<HTMLTableElement>('.scroll table')) offerSorting(table);
if (data.page === 'report') showReport(data.run, plotOf(data.run, data.curves));
else if (data.page === 'live') void showLive();
else {
  mount(byId('chart'), (width, theme) => comparisonChart(data.comparison, width, theme, false)).redraw();
  offerSaving('comparison', (width, theme) => comparisonChart(data.comparison, width, theme));
}
