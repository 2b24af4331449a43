// Keeps vitest loaded, and runs test files for each request in the pipe `requests`. The mutant is on the disk by then.
// Its arguments are vitest's own program, and that program's arguments. It needs vitest 3 or later.
import fs from 'node:fs';
import path from 'node:path';
import readline from 'node:readline';
import { pathToFileURL } from 'node:url';

const [program, ...given] = process.argv.slice(2);
const pipe = (name) => path.join(process.env.CLI_ENGINEER_REPORTS, name);
const answer = (text) => fs.appendFileSync(pipe('answers'), `${text}\n`);

const { createVitest, parseCLI } = await import(pathToFileURL(path.join(path.dirname(program), 'dist/node.js')));
process.env.TEST = process.env.VITEST = 'true';
process.env.NODE_ENV ??= 'test';
const { filter, options } = parseCLI(['vitest', ...given]);
const vitest = await createVitest('test', { ...options, watch: false, coverage: { enabled: false } });
await (vitest.standalone ?? vitest.init).call(vitest);
if (!vitest.invalidateFile) process.exit(1);
answer('ready');

let mutated = '';
for await (const line of readline.createInterface({ input: fs.createReadStream(pipe('requests')) })) {
  const request = JSON.parse(line);
  for (const file of [mutated, request.path].filter(Boolean)) vitest.invalidateFile(file);
  mutated = request.path;
  process.env.TMPDIR = request.temp;
  process.exitCode = 0;
  await vitest.runTestSpecifications(await vitest.globTestSpecifications(request.files.length ? request.files : filter));
  answer(process.exitCode);
}
