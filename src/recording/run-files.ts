/** The files of a run that derive from its recording. */
export const DERIVED_FILES = {
  samples: 'samples.csv',
  run: 'run.json',
  picture: 'power.png',
  page: 'report.html',
} as const;
