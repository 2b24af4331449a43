// A reporter for node:test that records each result.
'use strict';
const path = require('node:path');
const { fileURLToPath } = require('node:url');
const record = require('./record.cjs');

module.exports = async function* reporter(events) {
  const titles = [];
  for await (const { type, data } of events) {
    if (type === 'test:start') {
      titles.splice(data.nesting, Infinity, data.name);
    } else if (type === 'test:pass' || type === 'test:fail') {
      recordResult(type === 'test:pass', data, [...titles.slice(0, data.nesting), data.name]);
    }
  }
};

function recordResult(passed, test, titles) {
  const file = test.file?.startsWith('file:') ? fileURLToPath(test.file) : test.file;
  const standsForItsFile = path.resolve(test.name) === file; // as one does that has no tests, or does not load
  const onlyHoldsOthers = test.details.type === 'suite' && (passed || test.details.error?.failureType === 'subtestsFailed');
  if (standsForItsFile) {
    record(file, [], passed ? 'passed' : 'unloaded');
  } else if (test.skip || test.todo) {
    record(file, titles, 'skipped');
  } else if (!onlyHoldsOthers) {
    record(file, titles, passed ? 'passed' : 'failed');
  }
}
