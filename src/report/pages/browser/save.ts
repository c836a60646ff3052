import { init } from '../../charts/echarts.ts';
import { type Chart, PAPER } from '../../charts/sheet.ts';
import { LIGHT, type Theme } from '../../charts/theme.ts';
import { byId } from './dom.ts';

function download(name: string, href: string): void {
  Object.assign(document.createElement('a'), { download: name, href }).click();
}

async function toPng(svgUrl: string): Promise<string> {
  const image = Object.assign(new Image(), { src: svgUrl });
  await image.decode();
  const canvas = Object.assign(document.createElement('canvas'), {
    width: image.width * PAPER.zoom,
    height: image.height * PAPER.zoom,
  });
  canvas.getContext('2d')?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL('image/png');
}

/** What is saved is drawn for paper, whatever the window's width and colours. */
export function offerSaving(name: string, draw: (width: number, theme: Theme) => Chart): void {
  const svgUrl = () => {
    const { option, height } = draw(PAPER.width, LIGHT);
    const chart = init(null, null, { renderer: 'svg', ssr: true, width: PAPER.width, height });
    chart.setOption(option);
    const svg = chart.renderToSVGString();
    chart.dispose();
    return `data:image/svg+xml;charset=utf-8,${encodeURIComponent(svg)}`;
  };
  byId('save-svg').onclick = () => download(`${name}.svg`, svgUrl());
  byId('save-png').onclick = async () => download(`${name}.png`, await toPng(svgUrl()));
}
