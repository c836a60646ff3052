import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { afterAll, beforeAll, describe, onTestFinished } from 'vitest';
import type { Host } from '../support/host.ts';
import { expect, HOPPER, sleep, test, until } from '../support/index.ts';
import { launchBrowser, shot, visit } from './support/browser.ts';
import { type Installation, install } from './support/install.ts';
import { run } from './support/run.ts';

const ODD_NAMES = ['<script>', '</script>', '=1+1', 'a,"b"', '{a|b}', '生成', '<img>'];
const NARROW_AND_DARK = { viewport: { width: 390, height: 800 }, colorScheme: 'dark' } as const;
const PATIENCE = { timeout: 15_000 };
const MARKING = `
  const [command, ...names] = process.argv.slice(2);
  for (const name of names) {
    require('node:child_process').execFileSync(process.execPath, [command, 'mark', name]);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
  }
`;

let installation: Installation;
let browser: Browser;
let command: string;

beforeAll(async () => {
  installation = await install();
  command = join(installation.folder, 'node_modules/opentelemetry-instrumentation-gpu/dist/cli/otel-gpu.mjs');
  browser = await launchBrowser();
});

afterAll(async () => {
  await browser?.close();
  installation?.remove();
});

const inFolder = (path: string) => join(installation.folder, path);
const otelGpu = (...args: string[]) => run(process.execPath, [command, ...args], installation.folder);
const chartTexts = (page: Page) => page.locator('svg text').allTextContents();
const rowNames = (page: Page) => page.locator('tbody th').allTextContents();

async function open(url: string, options?: BrowserContextOptions) {
  const visited = await visit(browser, url, options);
  onTestFinished(() => visited.page.close());
  return visited;
}

async function saved(page: Page, button: string): Promise<Buffer> {
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText(button).click()]);
  return readFileSync(await download.path());
}

async function expectNarrowAndDark(page: Page) {
  await page.locator('svg').first().waitFor();
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(NARROW_AND_DARK.viewport.width);
  const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  expect(Math.max(...background.match(/\d+/g).map(Number))).toBeLessThan(64);
  expect(
    await page
      .locator('svg > rect')
      .first()
      .evaluate((rect) => getComputedStyle(rect).fill),
  ).toBe(background);
}

describe('report.html', () => {
  let url: string;

  beforeAll(async () => {
    writeFileSync(inFolder('marking.cjs'), MARKING);
    const flags = ['--simulate', '--warmup', '0.5', '--out', 'odd', '--label', '</title><b>', '--param', 'size=<i>'];
    await otelGpu('profile', ...flags, '--', process.execPath, 'marking.cjs', command, ...ODD_NAMES);
    url = pathToFileURL(inFolder('odd/report.html')).href;
  });

  test('shows the charts, the stages and the facts, with every name as text', async () => {
    const { page, problems } = await open(url);
    expect(await page.locator('h1').textContent()).toBe('</title><b>');
    expect(await page.locator('.notice').first().textContent()).toContain('Simulated');
    expect(await rowNames(page)).toEqual([...ODD_NAMES, '(outside any stage)', '(total)']);
    expect(await page.locator('.facts').textContent()).toContain('size=<i>');
    const drawn = (await chartTexts(page)).join('\n');
    for (const text of [...ODD_NAMES, 'Power (W)', 'Clocks (MHz) and temperature']) expect(drawn).toContain(text);
    expect(problems).toEqual([]);
  });

  test('names the stage under the pointer, as text', async () => {
    const { page, problems } = await open(url, { viewport: { width: 1280, height: 1400 } });
    for (const name of ODD_NAMES) {
      const { x, y, width, height } = await page.locator('svg text', { hasText: name }).last().boundingBox();
      await page.mouse.move(x + width / 2, y + height / 2, { steps: 2 });
      await expect.poll(() => page.locator('.tooltip b').allTextContents(), PATIENCE).toEqual([name]);
    }
    expect(await page.locator('.tooltip table').textContent()).toMatch(/power[\d.]+ W/);
    expect(problems).toEqual([]);
  });

  test('zooms, saves what is shown, and resets', async () => {
    const { page, problems } = await open(url, { viewport: { width: 1280, height: 1400 } });
    const whole = (await chartTexts(page)).sort();
    const { x, y } = await page.locator('svg text', { hasText: '生成' }).last().boundingBox();
    await page.mouse.move(x, y + 5);
    await page.keyboard.down('Control');
    const turnTheWheel = async () => {
      await page.mouse.wheel(0, -500);
      return (await chartTexts(page)).filter((text) => text.startsWith('<script> ·') || text === '<script>');
    };
    await expect.poll(turnTheWheel, PATIENCE).toEqual([]);
    await page.keyboard.up('Control');

    const svg = (await saved(page, 'Save as SVG')).toString();
    expect(svg).toMatch(/Simulated/);
    expect(svg).toContain('生成');
    expect(svg).not.toContain('&lt;script&gt;');
    const png = await saved(page, 'Save as PNG');
    expect([png.toString('latin1', 1, 4), png.readUInt32BE(16)]).toEqual(['PNG', 2400]);

    await page.getByText('Reset zoom').click();
    await expect.poll(async () => (await chartTexts(page)).sort(), PATIENCE).toEqual(whole);
    expect(problems).toEqual([]);
  });

  test('fits a phone in the dark', async () => {
    const { page, problems } = await open(url, NARROW_AND_DARK);
    await expectNarrowAndDark(page);
    expect(problems).toEqual([]);
  });

  test('has a counterpart that compares runs', async () => {
    await otelGpu(
      'profile',
      '--simulate',
      '--warmup',
      '0.5',
      '--out',
      'plain',
      '--',
      process.execPath,
      'marking.cjs',
      command,
      '=1+1',
    );
    writeFileSync(inFolder('both.html'), (await otelGpu('report', 'odd', 'plain', '--format', 'html')).stdout);
    const { page, problems } = await open(pathToFileURL(inFolder('both.html')).href, NARROW_AND_DARK);
    await expectNarrowAndDark(page);
    expect(await chartTexts(page)).toEqual(
      expect.arrayContaining([...ODD_NAMES, '</title><b> (1 run)', 'plain (1 run)']),
    );
    expect(await rowNames(page)).toEqual(expect.arrayContaining(ODD_NAMES));
    expect(problems).toEqual([]);
  });
});

describe('the live page', () => {
  async function serve(host: Host, ...flags: string[]) {
    const server = host.startFile(command, { args: ['serve', '--port', '0', ...flags] });
    const address = () => /http:\/\/127\.0\.0\.1:\d+\//.exec(server.stderr)?.[0];
    await Promise.race([until(address), server.finished()]);
    return { server, url: address() };
  }
  const [RAW, MEAN] = ['svg path[stroke-opacity="0.35"]', 'svg g[clip-path] path[stroke-width="2"]'];
  const status = (page: Page) => () => page.getByRole('status').textContent();

  test('draws a simulated load as it comes, and says when the connection is lost', async ({ host }) => {
    const { server, url } = await serve(host, '--simulate');
    const { page, problems } = await open(url);
    await expect.poll(status(page), PATIENCE).toBe('Running');
    expect(await page.locator('#notices').textContent()).toContain('Simulated');
    const segments = async (selector: string) =>
      (await page.locator(selector).first().getAttribute('d')).split('L').length;
    const before = await segments(RAW);
    await expect.poll(() => segments(RAW), PATIENCE).toBeGreaterThan(before);
    expect(await segments(MEAN)).toBeGreaterThan(1);
    await expect.poll(() => page.locator('.gpu dl').textContent(), PATIENCE).toMatch(/Claims in flight[1-9]/);
    expect(problems).toEqual([]);

    server.kill();
    await expect.poll(status(page), PATIENCE).toContain('Connection lost');
    await expect.poll(() => page.locator('#age').textContent(), PATIENCE).toMatch(/last reading [3-9] s ago/);
    expect(await page.locator('.gpu dl').textContent()).toMatch(/^Last reading\d+ s ago$/);
    await shot(page, 'live-lost');
  });

  test('gives the age of the last reading in an outage, and leaves a gap for it', async ({ hostWith }) => {
    const host = await hostWith({});
    const { url } = await serve(host);
    await until(async () => (await (await fetch(`${url}live.json`)).json()).gpus[0]?.samples.length > 10);
    host.set({ status: 999 });
    await sleep(2000);
    const { page, problems } = await open(url, NARROW_AND_DARK);
    await expect.poll(() => page.locator('#age').textContent(), PATIENCE).toMatch(/last reading [2-9] s ago/);
    await shot(page, 'live-outage');
    host.set({ status: 0 });
    await expect.poll(status(page), PATIENCE).toBe('Running');
    for (const line of [RAW, MEAN])
      await expect.poll(() => page.locator(line).first().getAttribute('d'), PATIENCE).toMatch(/^M[^M]+L[^M]+M[^M]+L/);
    expect(await page.locator('#age').textContent()).toBe('');
    expect(await page.locator('#notices').textContent()).toMatch(/^Readings stopped[^_]+$/);
    await shot(page, 'live-resumed');
    expect(problems).toEqual([]);
  });

  test('follows each of eight cards on a phone in the dark', async ({ hostWith }) => {
    const host = await hostWith({
      cards: [{ name: '<b>Card', processes: [`${process.pid}:512:40`] }, ...Array(7).fill(HOPPER)],
    });
    const { page, problems } = await open((await serve(host)).url, NARROW_AND_DARK);
    const cards = page.locator('.gpu');
    await expect.poll(() => cards.count(), PATIENCE).toBe(8);
    expect(await cards.first().textContent()).toMatch(/GPU 0 · <b>Card.*Share of time busy/s);
    await expect
      .poll(() => cards.first().locator('.processes td').allTextContents(), PATIENCE)
      .toEqual(expect.arrayContaining([String(process.pid), '512 MiB', '40 %']));
    host.load(400, { card: 7 });
    const watts = async (at: number) => Number.parseFloat(await cards.nth(at).locator('dd').first().textContent());
    await expect.poll(() => watts(7), PATIENCE).toBeGreaterThan(350);
    expect(await watts(0)).toBeLessThan(100);
    expect(await page.locator('#notices').textContent()).not.toContain('Simulated');
    await expectNarrowAndDark(page);
    expect(problems).toEqual([]);
  });

  test('says why when no GPU can be read', async ({ hostWith }) => {
    const { page, problems } = await open((await serve(await hostWith({ initStatus: 9 }))).url);
    await expect.poll(status(page), PATIENCE).toBe('No GPU can be read');
    expect(await page.locator('#notices').textContent()).toMatch(/driver/i);
    expect(problems).toEqual([]);
  });

  test('names the flags, not the options, where there is no driver', async ({ host }) => {
    const { page } = await open((await serve(host, '--library', inFolder('absent.so'))).url);
    await expect.poll(() => page.locator('#notices').textContent(), PATIENCE).toMatch(/--library.*--simulate/);
    expect(await page.locator('#notices').textContent()).not.toContain('libraryPath');
  });
});
