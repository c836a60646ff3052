import { Command } from 'commander';
import { PACKAGE_VERSION } from '../model/package-info.ts';
import { devicesOption, libraryOption, simulateOption, vendorsOption } from './arguments.ts';

export const program = new Command('otel-gpu')
  .description('What a run, a stage or a host costs the GPU.')
  .version(PACKAGE_VERSION)
  .enablePositionalOptions()
  .configureOutput({
    outputError: (text, write) =>
      write(
        `otel-gpu: ${text
          .replace(/^error: /, '')
          .trim()
          .replaceAll('\n', ' ')}\n`,
      ),
  })
  .addHelpText('after', '\nExample:\n  otel-gpu profile -- python infer.py');

/** Adds a command. Its action should import its code, so that `mark` stays quick. */
export function command(name: string, description: string, example: string): Command {
  return program.command(name).description(description).addHelpText('after', `\nExample:\n  otel-gpu ${example}`);
}

export function withGpus(target: Command): Command {
  return target
    .addOption(devicesOption())
    .addOption(vendorsOption())
    .addOption(simulateOption())
    .addOption(libraryOption());
}
