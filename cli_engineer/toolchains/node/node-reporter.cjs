// A reporter for node:test that records each result.
'use strict';
const path = require('node:path');
const { fileURLToPath } = require('node:url');
const record = require('./record.cjs');

const NEVER_BEGAN = ['hookFailed', 'cancelledByParent'];

module.exports = async function* reporter(events) {
  const titles = [];
  const printed = {}; // by file, since a file that does not load has its error only there
  for await (const { type, data } of events) {
    if (type === 'test:start') {
      titles.splice(data.nesting, Infinity, data.name);
    } else if (type === 'test:stderr') {
      printed[fileOf(data)] = (printed[fileOf(data)] ?? '') + data.message;
    } else if (type === 'test:pass' || type === 'test:fail') {
      recordResult(type === 'test:pass', data, [...titles.slice(0, data.nesting), data.name], printed);
    }
  }
};

function fileOf(event) {
  return event.file?.startsWith('file:') ? fileURLToPath(event.file) : event.file;
}

function recordResult(passed, test, titles, printed) {
  const file = fileOf(test);
  const { error, type } = test.details;
  const standsForItsFile = path.resolve(test.name) === file; // as one does that has no tests, or does not load
  const onlyHoldsOthers = type === 'suite' && (passed || error?.failureType === 'subtestsFailed');
  if (standsForItsFile) {
    record(file, [], passed ? 'passed' : 'unloaded', { text: /^\w*Error\b.*/m.exec(printed[file] ?? '')?.[0] ?? '' });
  } else if (test.skip || test.todo) {
    record(file, titles, 'skipped', { text: typeof test.skip === 'string' ? test.skip : '' });
  } else if (onlyHoldsOthers) {
    return;
  } else if (passed) {
    record(file, titles, 'passed');
  } else {
    const text = String(error?.cause?.stack ?? error?.message ?? '');
    record(file, titles, 'failed', { text, in_set_up: NEVER_BEGAN.includes(error?.failureType) });
  }
}
