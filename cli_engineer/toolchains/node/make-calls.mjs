// Makes the calls of a job, and writes what came of them. `differential/runner.py` has the formats.
import fs from 'node:fs';
import Module, { createRequire } from 'node:module';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { format, inspect, types } from 'node:util';
import vm from 'node:vm';

const MILLISECONDS = 2000;
const MOST_FAILURES = 2;
const MOST_ITEMS = 200;
const DEEPEST = 6;
const LONGEST_TEXT = 3000;

const job = JSON.parse(fs.readFileSync(process.argv.splice(2)[0], 'utf8'));
const answers = fs.openSync(job.answers, 'a');
const exit = process.exit.bind(process);
const require = createRequire(path.resolve('package.json'));
const attempt = (action) => {
  try {
    return action();
  } catch {
    return undefined;
  }
};

// TypeScript is loaded with what the project has: the vite of its vitest, or else its compiler.
let vite;
async function importFile(file) {
  const ofVite = attempt(() => createRequire(require.resolve('vitest/package.json')).resolve('vite/package.json'));
  const isPlain = /\.[cm]?js$/.test(file);
  if (!isPlain && ofVite) {
    const { createServer } = await import(pathToFileURL(path.join(ofVite, '../dist/node/index.js')));
    const server = { middlewareMode: true, watch: null, ws: false };
    const quiet = { configFile: false, logLevel: 'silent', optimizeDeps: { noDiscovery: true } };
    vite ??= await createServer({ ...quiet, server, cacheDir: path.join(process.env.TMPDIR, 'vite') });
    return vite.ssrLoadModule(file);
  }
  const compiler = !isPlain && attempt(() => require('typescript'));
  if (!compiler?.transpileModule) return import(pathToFileURL(file));
  const compilerOptions = { module: 'commonjs', target: 'es2022', esModuleInterop: true };
  Module._extensions['.ts'] = (module, name) =>
    module._compile(compiler.transpileModule(fs.readFileSync(name, 'utf8'), { compilerOptions }).outputText, name);
  return require(file);
}

// What a file exports, by name.
async function scopeOf(file) {
  const exported = await importFile(path.resolve(file));
  const main = exported.default ?? exported;
  const own = typeof main === 'function' ? { [main.name || 'main']: main } : {};
  return { ...own, ...(typeof main === 'string' ? {} : main), ...exported };
}

// Like code, but the same for values that differ only in order, in rounding errors or in private properties.
function canonical(value, depth = 0) {
  const inner = (item) => canonical(item, depth + 1);
  const allOf = (items) => {
    const texts = [];
    for (const item of items) if (texts.push(inner(item)) === MOST_ITEMS) break;
    return texts;
  };
  if (depth > DEEPEST) return '...';
  if (typeof value === 'number') return String(Number.isInteger(value) ? value : Number(value.toPrecision(9)));
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value === 'function') return '<function>';
  if (types.isNativeError(value)) return value.name;
  if (value === null || typeof value !== 'object' || types.isDate(value) || types.isRegExp(value)) return inspect(value);
  if (Array.isArray(value)) return `[${allOf(value).join(', ')}]`;
  const name = Object.getPrototypeOf(value)?.constructor?.name?.replace(/^(Object|Null.*)$/, '') ?? '';
  if (types.isMap(value) || types.isSet(value)) return `${name}([${allOf(value).sort().join(', ')}])`;
  if (value[Symbol.iterator]) return `${name}([${allOf(value).join(', ')}])`;
  const entries = Object.entries(value).filter(([key]) => !name || !key.startsWith('_'));
  return `${name}{${entries.map(([key, item]) => `${key}: ${inner(item)}`).sort().join(', ')}}`;
}

class Exit extends Error {}
let printed = '';
let usedChance = false;
const random = Math.random;
Math.random = () => ((usedChance = true), random());
console.log = console.info = (...words) => (printed += `${format(...words)}\n`);
process.exit = () => {
  throw new Exit();
};
process.on('unhandledRejection', () => {});

const timed = vm.createContext();
const inTime = (action) => vm.runInContext('action()', Object.assign(timed, { action }), { timeout: MILLISECONDS });

function kindOf(error) {
  const isTheEngines = /^(Cannot |Invalid (array|string|count|time))|is not (a function|iterable|defined)/;
  if (error?.name === 'TypeError') return 'type';
  return isTheEngines.test(error?.message) || ['URIError', 'SyntaxError'].includes(error?.name) ? 'accident' : 'raised';
}

async function answerTo(call, scope) {
  const evaluate = (text) => new Function('scope', `with (scope) return ${text}`)(scope);
  const [, isNew, receiver, name] = /^(new (?=\w+$))?(?:(.*)\.)?([\w$]+)$/s.exec(call.callee);
  const given = attempt(() => inTime(() => [receiver ? evaluate(receiver) : scope, ...evaluate(`[${call.arguments}]`)]));
  if (typeof given?.[0]?.[name] !== 'function') return { failure: given ? 'is not exported' : 'cannot be given its arguments' };
  const [holder, ...passed] = given;
  const state = () => canonical(receiver && typeof holder !== 'function' ? given : passed);

  const before = state();
  let answer, timer;
  [printed, usedChance, globalThis.cliEngineerReached] = ['', false, new Set()];
  try {
    const result = inTime(() => (isNew ? new holder[name](...passed) : holder[name](...passed)));
    const late = new Promise((_, reject) => (timer = setTimeout(reject, MILLISECONDS, { code: 'TIMEOUT' })));
    const value = await Promise.race([result, late]);
    answer = { text: inTime(() => canonical(value)).slice(0, LONGEST_TEXT) };
    if (state() !== before) answer.leaves = state().slice(1, -1).slice(0, LONGEST_TEXT);
  } catch (error) {
    if (/TIMEOUT/.test(error?.code)) return { failure: 'does not end', is_costly: true };
    if (error instanceof Exit) return { failure: 'ends the process' };
    if (/Maximum call stack/.test(error?.message)) return { failure: 'runs out of memory' };
    answer = { text: `${error?.name ?? typeof error} thrown`, error: kindOf(error) };
  } finally {
    clearTimeout(timer);
  }
  if (usedChance) return { failure: 'depends on chance' };
  return { ...answer, printed: printed.slice(0, LONGEST_TEXT), marks: [...globalThis.cliEngineerReached] };
}

const scopes = {};
const failures = {};
for (const call of job.calls) {
  scopes[call.path] ??= await scopeOf(call.path).catch((error) => `cannot be loaded alone (${error?.name})`);
  const scope = scopes[call.path];
  let answer = { failure: typeof scope === 'string' ? scope : 'was given up' };
  if (typeof scope !== 'string' && !(failures[call.function] >= MOST_FAILURES)) answer = await answerTo(call, scope);
  if (answer.is_costly) failures[call.function] = (failures[call.function] ?? 0) + 1;
  fs.writeSync(answers, `${JSON.stringify(answer)}\n`);
}
exit(0);
