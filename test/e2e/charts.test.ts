// What the pages draw, against recordings whose truth is known.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { COMMAND_AT, type Script, span, writeRecording } from '../support/recordings.ts';
import { launchBrowser, shot, visit } from './support/browser.ts';
import { type Installation, install } from './support/install.ts';
import { run } from './support/run.ts';

const DESKTOP = { viewport: { width: 1280, height: 1200 } };
const PHONE = { viewport: { width: 360, height: 640 }, hasTouch: true, isMobile: true };
const [LEFT, RIGHT] = [58, 48];

let installation: Installation;
let browser: Browser;

beforeAll(async () => {
  installation = await install();
  browser = await launchBrowser();
});

afterAll(async () => {
  await browser?.close();
  installation?.remove();
});

async function pageOf(name: string, ...scripts: Script[]): Promise<string> {
  const { folder } = installation;
  const paths = scripts.map((script, at) => writeRecording(script, join(folder, `${name}-${at}`)).path);
  const command = join(folder, 'node_modules/opentelemetry-instrumentation-gpu/dist/cli/otel-gpu.mjs');
  const { stdout } = await run(process.execPath, [command, 'report', ...paths, '--format', 'html'], folder);
  writeFileSync(join(folder, `${name}.html`), stdout);
  return pathToFileURL(join(folder, `${name}.html`)).href;
}

async function open(url: string, options: BrowserContextOptions = DESKTOP): Promise<Page> {
  const { page, problems } = await visit(browser, url, options);
  onTestFinished(async () => {
    await page.close();
    expect(problems).toEqual([]);
  });
  await page.locator('#chart svg text').first().waitFor();
  return page;
}

/** Times are seconds since the command started. */
const at = (seconds: number): number => COMMAND_AT + 1000 * seconds;
const stage = (name: string, from: number, to: number, tokens?: number) => span(name, at(from), at(to), { tokens });
const burst = (from: number, to: number, watts = 400) => ({ from: at(from), to: at(to), watts });

async function press(page: Page, ...keys: string[]) {
  await page.locator('#chart').focus();
  for (const key of keys) await page.keyboard.press(key);
}

async function readout(page: Page) {
  const text = await page.locator('.tooltip').textContent();
  const stages = await page.locator('.tooltip b').allTextContents();
  return { seconds: Number.parseFloat(text), stages, power: /power([\d.]+|no reading)/.exec(text)?.[1] };
}

/** The watts at which the power curve is drawn under the cursor, read off its axis. */
function drawnWatts(page: Page): Promise<number[]> {
  return page.evaluate(() => {
    const x = Number.parseFloat(document.querySelector<HTMLElement>('.cursor').style.left);
    const yOf = (label: string) =>
      [...document.querySelectorAll<SVGTextElement>('#chart text')]
        .find(({ textContent }) => textContent === label)
        .transform.baseVal.consolidate().matrix.f;
    const [zero, hundred] = [yOf('0'), yOf('100')];
    const curve = document.querySelector<SVGPathElement>('#chart g[clip-path] path[stroke="#0072b2"]');
    const all = Array.from({ length: 500 }, (_, watts) => watts);
    return all.filter((watts) => curve.isPointInStroke(new DOMPoint(x, zero + (watts * (hundred - zero)) / 100)));
  });
}

async function isOnScreen(page: Page, selector: string): Promise<boolean> {
  return page.locator(selector).evaluateAll(
    (found) =>
      found.length > 0 &&
      found.every((each) => {
        const { right, left, top, bottom } = each.getBoundingClientRect();
        const seen = document.elementFromPoint(right - 3, (top + bottom) / 2);
        return left >= 0 && each.contains(seen);
      }),
  );
}

describe('an hour of 14,400 stages', () => {
  let url: string;

  beforeAll(async () => {
    const starts = Array.from({ length: 900 }, (_, cycle) => 4 * cycle);
    const notes = starts.flatMap((start) => [
      ...stage('generate', start, start + 2.5, 100),
      ...Array.from({ length: 15 }, (_, step) =>
        stage('step', start + 2.5 + step / 10, start + 2.6 + step / 10),
      ).flat(),
    ]);
    url = await pageOf('hour', { end: at(3600), notes, bursts: [starts.map((start) => burst(start, start + 2.5))] });
  });

  test('is a band from least to most, and zooms by keyboard to a level stage with all its neighbours', async () => {
    const page = await open(url);
    expect(await page.locator('#chart').textContent()).toContain('from the least to the most');
    await press(page, 'ArrowRight');
    const edges = await drawnWatts(page);
    expect(edges.every((watts) => Math.abs(watts - 60) < 15 || Math.abs(watts - 400) < 25)).toBe(true);
    expect(edges.at(-1) - edges[0]).toBeGreaterThan(320);
    await shot(page, 'hour');

    await press(page, ...Array(9).fill('+'));
    const visited: string[] = [];
    for (let count = 0; count < 32; count++) {
      await press(page, 'PageDown');
      const { stages, power } = await readout(page);
      visited.push(...stages);
      if (stages[0] !== 'generate') continue;
      for (const watts of [Number(power), ...(await drawnWatts(page))]) expect(Math.abs(watts - 400)).toBeLessThan(20);
      expect(await drawnWatts(page)).not.toEqual([]);
    }
    expect(visited.sort()).toEqual([...Array(2).fill('generate'), ...Array(30).fill('step')]);
    expect(await page.locator('#chart').textContent()).toMatch(/generate2\.5 s/);
    const misplaced = await page.locator('#chart path[stroke="#c4123f"][transform]').count();
    expect(misplaced).toBe(0);
    await shot(page, 'hour-zoomed');

    await press(page, '0', 'End');
    expect((await readout(page)).seconds).toBeGreaterThan(3600);
  });
});

describe('a run with an outage and a stage of 25 ms', () => {
  let url: string;
  const many = Array.from({ length: 60 }, (_, index) => stage(`part ${index}`, 18 + index / 20, 18.05 + index / 20));
  const long = 'a stage whose name is a good deal longer than a phone is wide';

  beforeAll(async () => {
    url = await pageOf('outage', {
      end: at(21),
      notes: [...stage(long, 0, 2), ...stage('blink', 2, 2.025), ...stage('generate', 2.025, 18, 900), ...many.flat()],
      bursts: [[burst(2, 18)]],
      lost: ({ time }) => time > at(6) && time < at(13.6),
    });
  });

  /** Where each second lies on the page, from the readouts at both ends. */
  async function scaleOf(page: Page) {
    await press(page, 'Home');
    const from = (await readout(page)).seconds;
    await press(page, 'End');
    const to = (await readout(page)).seconds;
    const { x, y, width } = await page.locator('#chart').boundingBox();
    return (seconds: number) =>
      [x + LEFT + ((seconds - from) / (to - from)) * (width - LEFT - RIGHT), y + 150] as const;
  }

  test('names what is under the pointer, and draws nothing in the gap', async () => {
    const page = await open(url);
    const pointAt = await scaleOf(page);
    const under = async (seconds: number) => {
      await page.mouse.move(...pointAt(seconds));
      return readout(page);
    };
    for (const [seconds, name] of Object.entries({ 1.96: long, 2.0125: 'blink', 2.07: 'generate' }))
      expect((await under(Number(seconds))).stages).toEqual([name]);
    for (const seconds of [6.3, 10, 13.3]) {
      expect(await under(seconds)).toMatchObject({ stages: ['generate'], power: 'no reading' });
      expect(await drawnWatts(page)).toEqual([]);
    }
    expect(Number((await under(15)).power)).toBeGreaterThan(380);
    expect(await drawnWatts(page)).not.toEqual([]);
    expect(await page.locator('#chart').textContent()).toContain('readings missing');
    expect(await page.locator('main').innerText()).not.toMatch(/[a-z]_[a-z]/);
    expect(await page.locator('.notice:visible').count()).toBe(3);
    await shot(page, 'outage');
  });

  test('sorts its stages either way, and keeps the total in sight', async () => {
    const page = await open(url);
    const names = () => page.locator('.stages tbody th').allTextContents();
    await page.getByRole('button', { name: 'energy J' }).press('Enter');
    expect((await names()).slice(0, 2)).toEqual(['generate', long]);
    await page.getByRole('button', { name: /^time/ }).first().click();
    await page.getByRole('button', { name: /^time/ }).first().click();
    expect((await names())[0]).toBe('blink');
    await page.getByRole('button', { name: 'stage' }).click();
    expect((await names()).slice(-4)).toEqual(['part 58', 'part 59', '(outside any stage)', '(total)']);
    await page.locator('.scroll').evaluate((table) => table.scrollIntoView());
    expect(await isOnScreen(page, '.total td:first-of-type')).toBe(true);
  });

  test('on a phone, reads out at a tap and shows the energy column', async () => {
    const page = await open(url, PHONE);
    await page.locator('#chart').evaluate((chart) => chart.scrollIntoView());
    await page.touchscreen.tap(...(await scaleOf(page))(15));
    expect((await readout(page)).stages).toEqual(['generate']);
    await shot(page, 'outage-phone');
    await page.locator('.scroll').evaluate((table) => table.scrollIntoView());
    expect(await page.locator('.stages thead th').nth(1).textContent()).toBe('energyJ');
    expect(await isOnScreen(page, '.stages tr:is(:first-child, .total) > :nth-child(2)')).toBe(true);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
  });
});

test("a comparison's verdicts show on a phone's first screen, and its tables need no sideways scrolling", async () => {
  const variant = (label: string, ...levels: number[]): Script[] =>
    levels.map((watts) => ({
      header: { label },
      notes: stage('generate', 0.5, 2.5, 200),
      bursts: [[burst(0.5, 2.5, watts)]],
    }));
  const url = await pageOf('three', ...variant('q8', 400, 405), ...variant('q4', 280, 284), ...variant('q5', 330));
  const page = await open(url, PHONE);
  expect(await page.locator('.verdicts').textContent()).toMatch(
    /q4 against q8Energy per token-\d\d\.\d % beyond noise.*q5 against q8Energy per token-\d\d\.\d % untested/,
  );
  expect(await isOnScreen(page, '.verdicts small')).toBe(true);
  const overflows = await page
    .locator('.scroll')
    .evaluateAll((all) => all.map((one) => one.scrollWidth - one.clientWidth));
  expect(new Set(overflows)).toEqual(new Set([0]));
  await shot(page, 'comparison-phone');
  await shot(await open(url), 'comparison');
});
