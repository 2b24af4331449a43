// Loaded into every Node process that a check starts. If the process is a test runner, this asks it for a report,
// has it reach every test once, and narrows it to the wanted files. Any other process is left alone.
'use strict';
const fs = require('node:fs');
const path = require('node:path');

const reports = process.env.CLI_ENGINEER_REPORTS;
const wanted = JSON.parse(process.env.CLI_ENGINEER_TEST_FILES || '[]');
const report = path.join(reports || '', `jest-${process.pid}.json`);

const RUNNER = /node_modules\/(jest(?:-cli)?|vitest|mocha|ava|react-scripts(?=\/scripts\/test))\//;
const lastingTemp = path.dirname(reports || ''); // each mutant has a TMPDIR of its own

const YARN = /\/yarn[^/]*\.c?js$/;
const LINTER = /node_modules\/(eslint|xo|standard|prettier|tsd|oxlint|oxfmt|dprint|stylelint|@biomejs\/biome)\//;
const COMPILER = /node_modules\/(typescript|vue-tsc|@typescript\/native-preview)\//;

// Leaves out the options that match, and the values of those that match `withAValue`.
function without(given, options, withAValue = /$^/) {
  const isLeftOut = (word = '') => options.test(word.split('=')[0]) || withAValue.test(word.split('=')[0]);
  const isItsValue = (word, index) =>
    !word.startsWith('-') && (withAValue.test(given[index - 1]) || (isLeftOut(given[index - 1]) && /^\d+$/.test(word)));
  return given.filter((word, index) => !isLeftOut(word) && !isItsValue(word, index));
}

function jest(given) {
  const narrowing = wanted.length ? ['--coverage=false', '--passWithNoTests', ...wanted] : [];
  const unwanted = /^(-[bfou]|--(watch(All)?|bail|json|only-?(Changed|Failures)|last-?Commit|update-?Snapshot))$/i;
  const kept = without(given, unwanted, /^--(output-?File|changed-?Since)$/i);
  const cache = kept.some((word) => /^--cache-?Directory/i.test(word)) ? [] : [`--cacheDirectory=${lastingTemp}/jest`];
  return [...narrowing, ...kept, ...cache, '--bail=0', '--json', `--outputFile=${report}`];
}

function vitest(given) {
  const narrowing = wanted.length ? ['--coverage.enabled=false', '--passWithNoTests', ...wanted] : [];
  const kept = without(given, /^(watch|dev|-[uw]|--(watch|bail|update))$/, /^--(outputFile(\..*)?|reporter|changed)$/);
  return [...kept, ...narrowing, '--bail=0', '--reporter=default', '--reporter=json', `--outputFile.json=${report}`];
}

function mocha(given) {
  process.env.CLI_ENGINEER_MOCHA = program();
  const kept = without(given, /^(-[bw]|--(watch|bail))$/, /^(-R|--reporter)$/);
  return [...kept, '--no-bail', '--reporter', path.join(__dirname, 'mocha-reporter.cjs')];
}

function ava(given) {
  return [...without(given, /^(-[tuvw]|--(watch|fail-fast|tap|verbose|update-snapshots))$/), '--no-fail-fast', '--tap'];
}

const ARGUMENTS_FOR = { jest, 'jest-cli': jest, 'react-scripts': jest, vitest, mocha, ava };

// Node has read its own options by now, so its runner is started again with ours.
function runNodeTestAgain() {
  const given = [...process.execArgv, ...process.argv.slice(1)];
  const withoutReporting = (words) => without(words, /^--watch(-preserve-output)?$/, /^--test-reporter(-destination)?$/);
  const kept = withoutReporting(given);
  const reporters = [
    '--test-reporter=spec',
    '--test-reporter-destination=stdout',
    `--test-reporter=${path.join(__dirname, 'node-reporter.cjs')}`,
    '--test-reporter-destination=stderr',
  ];
  const canBeNarrowed = wanted.length && process.execArgv.includes('--test');
  const options = [...reporters, ...(canBeNarrowed ? [...withoutReporting(process.execArgv), ...wanted] : kept)];
  process.exit(require('node:child_process').spawnSync(process.execPath, options, { stdio: 'inherit' }).status ?? 1);
}

function program() {
  return fs.existsSync(process.argv[1] || '') ? fs.realpathSync(process.argv[1]) : '';
}

function onlyChecks(file) {
  return LINTER.test(file) || (COMPILER.test(file) && process.argv.includes('--noEmit'));
}

function usesNodeTest(file) {
  if (process.execArgv.includes('--test')) return true;
  return /test[^/]*\.[cm]?js$/.test(file) && /['"]node:test['"]/.test(fs.readFileSync(file, 'utf8'));
}

// Notes how it was started, so that it can be started for each mutant without the script around it.
function becomeTheRunner() {
  const words = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const canStay = RUNNER.exec(program())?.[1] === 'vitest';
  const launch = { words, folder: process.cwd(), variables: process.env, canStay };
  fs.writeFileSync(path.join(reports, `launch-${process.pid}.json`), JSON.stringify(launch));
  process.env.CLI_ENGINEER_IN_RUNNER = '1';
}

function keepVitestLoaded(file) {
  const server = path.join(__dirname, 'vitest-resident.mjs');
  const words = [...process.execArgv, server, file, ...process.argv.slice(2)];
  process.exit(require('node:child_process').spawnSync(process.execPath, words, { stdio: 'inherit' }).status ?? 1);
}

function main() {
  process.getBuiltinModule ??= require; // traced code calls it, and Node has it only since 20.16
  if (process.env.NODE_TEST_CONTEXT) process.env.CLI_ENGINEER_TEST ??= program(); // which is then one file of tests
  if (!reports || process.env.CLI_ENGINEER_IN_RUNNER) return;
  const file = program();
  const runner = RUNNER.exec(file)?.[1];
  if (runner) {
    becomeTheRunner();
    process.argv.splice(2, Infinity, ...ARGUMENTS_FOR[runner](process.argv.slice(2)));
    if (fs.existsSync(path.join(reports, 'requests'))) keepVitestLoaded(file);
  } else if (onlyChecks(file) && process.env.CLI_ENGINEER_ONLY_TESTS) {
    process.exit(0);
  } else if (YARN.test(file)) {
    process.execPath = path.join(reports, 'bin', 'node'); // it puts this first on PATH, in front of our wrapper
  } else if (usesNodeTest(file)) {
    becomeTheRunner();
    runNodeTestAgain();
  }
}

main();
