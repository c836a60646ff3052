// The situations that every model client is put through: the real packages end to end, and their replays in virtual
// time. It imports nothing, so that each side brings its own API and clock.

const CROWD = 20;

const call = (number, millis, hosted) => ({ model: `tiny-${String(number).padStart(2, '0')}`, millis, hosted });

/** No two take the same time, so figures that went to the wrong call show. Every third is hosted. */
const crowd = Array.from({ length: CROWD }, (_, at) => call(at, 900 + ((at * 7) % CROWD) * 45, at % 3 === 1));
const tied = crowd.map((each) => ({ ...each, millis: 900 }));

const SITUATIONS = [
  { what: 'a local call under a parent', parent: 'each', calls: [call(0, 800, false)] },
  { what: 'a local call with no parent', parent: 'none', calls: [call(0, 800, false)] },
  { what: 'a hosted call beside local work', parent: 'each', calls: [call(0, 500, true)], besideMillis: 800 },
  { what: 'twenty calls, each under a parent', parent: 'each', calls: crowd },
  { what: 'twenty calls under one parent', parent: 'one', calls: crowd },
  { what: 'twenty calls with no parent', parent: 'none', calls: crowd },
  { what: 'twenty calls that end together under one parent', parent: 'one', calls: tied, tied: true },
];

export const SCENES = SITUATIONS.flatMap(({ what, ...situation }) =>
  [false, true].flatMap((stream) =>
    [false, true].map((http) => ({
      name: `${what}, ${stream ? 'streamed' : 'whole'}, ${http ? 'with' : 'without'} HTTP spans`,
      ...situation,
      stream,
      http,
    })),
  ),
);

/** The name of the application's span around a call, if it has one. */
export function parentName({ parent }, { model }) {
  return { each: `app ${model}`, one: 'app' }[parent];
}

/** `ask` makes one call through the client, and `workBeside` runs a marked span named `beside` for so long. */
export function play(scene, { tracer, ask, workBeside }) {
  const under = (name, run) => tracer.startActiveSpan(name, (span) => run().finally(() => span.end()));
  const one = (each) => {
    const run = () => ask({ ...each, stream: scene.stream, crowded: scene.calls.length > 1 });
    return scene.parent === 'each' ? under(parentName(scene, each), run) : run();
  };
  const all = () => Promise.all(scene.calls.map(one));
  return Promise.all([
    scene.parent === 'one' ? under('app', all) : all(),
    scene.besideMillis && workBeside(scene.besideMillis),
  ]);
}
