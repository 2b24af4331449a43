// A reporter for mocha that prints as the usual one does, and records each result.
'use strict';
const path = require('node:path');
const { createRequire } = require('node:module');
const record = require('./record.cjs');

const mocha = createRequire(process.env.CLI_ENGINEER_MOCHA)('mocha');
const wanted = JSON.parse(process.env.CLI_ENGINEER_TEST_FILES || '[]').map((file) => path.resolve(file));

module.exports = class extends (mocha.reporters || mocha.default.reporters).Spec {
  constructor(runner, options) {
    super(runner, options);
    if (wanted.length) {
      runner.suite.suites = runner.suite.suites.filter((suite) => wanted.includes(suite.file));
    }
    for (const [event, state] of Object.entries({ pass: 'passed', fail: 'failed', pending: 'skipped' })) {
      runner.on(event, (test) => record(test.file, test.titlePath(), state));
    }
  }
};
