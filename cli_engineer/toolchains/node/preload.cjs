// Loaded into every Node process that a check starts. If the process is a test runner, this asks it for a report,
// keeps it from watching for changes, and narrows it to the wanted files. Any other process is left alone.
'use strict';
const fs = require('node:fs');
const path = require('node:path');

const reports = process.env.CLI_ENGINEER_REPORTS;
const wanted = JSON.parse(process.env.CLI_ENGINEER_TEST_FILES || '[]');
const report = path.join(reports || '', `jest-${process.pid}.json`);

const WATCH = /^(-w|--watch(All|-preserve-output)?(=true)?)$/;
const RUNNER = /node_modules\/(jest(?:-cli)?|vitest|mocha|ava|react-scripts(?=\/scripts\/test))\//;
const LINTER = /node_modules\/(eslint|xo|standard|prettier|tsd|oxlint|@biomejs\/biome)\//;

function jest(given) {
  const narrowing = wanted.length ? ['--coverage=false', '--passWithNoTests', ...wanted] : [];
  const withoutWatch = given.filter((option) => option === '-w' || !WATCH.test(option)); // here, -w sets the workers
  return [...narrowing, ...withoutWatch, '--json', `--outputFile=${report}`];
}

function vitest(given) {
  const narrowing = wanted.length ? ['--coverage.enabled=false', '--passWithNoTests', ...wanted] : [];
  const withoutWatch = given.filter((option) => !WATCH.test(option) && option !== 'watch' && option !== 'dev');
  return [...withoutWatch, ...narrowing, '--reporter=default', '--reporter=json', `--outputFile.json=${report}`];
}

function mocha(given) {
  process.env.CLI_ENGINEER_MOCHA = program();
  return [...given.filter((option) => !WATCH.test(option)), '--reporter', path.join(__dirname, 'mocha-reporter.cjs')];
}

function ava(given) {
  return [...given.filter((option) => !WATCH.test(option)), '--tap'];
}

const ARGUMENTS_FOR = { jest, 'jest-cli': jest, 'react-scripts': jest, vitest, mocha, ava };

// Node has read its own options by now, so its runner is started again with ours.
function runNodeTestAgain() {
  const given = [...process.execArgv, ...process.argv.slice(1)];
  const isReporting = (option = '') => /^--test-reporter(-destination)?$/.test(option);
  const kept = given.filter(
    (option, index) => !WATCH.test(option) && !isReporting(option.split('=')[0]) && !isReporting(given[index - 1]),
  );
  const reporters = [
    '--test-reporter=spec',
    '--test-reporter-destination=stdout',
    `--test-reporter=${path.join(__dirname, 'node-reporter.cjs')}`,
    '--test-reporter-destination=stderr',
  ];
  const findsItsOwnFiles = process.argv.length === 1;
  const options = [...reporters, ...kept, ...(findsItsOwnFiles ? wanted : [])];
  process.exit(require('node:child_process').spawnSync(process.execPath, options, { stdio: 'inherit' }).status ?? 1);
}

function program() {
  return fs.existsSync(process.argv[1] || '') ? fs.realpathSync(process.argv[1]) : '';
}

function usesNodeTest(file) {
  if (process.execArgv.includes('--test')) return true;
  return /test[^/]*\.[cm]?js$/.test(file) && /['"]node:test['"]/.test(fs.readFileSync(file, 'utf8'));
}

function main() {
  process.getBuiltinModule ??= require; // traced code calls it, and Node has it only since 20.16
  if (!reports || process.env.CLI_ENGINEER_IN_RUNNER) return;
  const file = program();
  const runner = RUNNER.exec(file)?.[1];
  if (runner) {
    process.env.CLI_ENGINEER_IN_RUNNER = '1';
    process.argv.splice(2, Infinity, ...ARGUMENTS_FOR[runner](process.argv.slice(2)));
  } else if (LINTER.test(file) && process.env.CLI_ENGINEER_ONLY_TESTS) {
    process.exit(0);
  } else if (usesNodeTest(file)) {
    process.env.CLI_ENGINEER_IN_RUNNER = '1';
    runNodeTestAgain();
  }
}

main();
