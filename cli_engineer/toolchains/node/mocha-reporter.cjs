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
    runner.on('start', () => {
      runner.suite.eachTest((test) => {
        const matches = test.fullTitle().search(runner._grep) >= 0;
        const isWanted = matches !== Boolean(runner._invert);
        record(test.file, test.titlePath(), isWanted ? 'collected' : 'skipped');
      });
    });
    runner.on('suite', (suite) => (process.env.CLI_ENGINEER_TEST = suite.file ?? ''));
    runner.on('test', (test) => (process.env.CLI_ENGINEER_TEST = test.file ?? ''));
    runner.on('pass', (test) => record(test.file, test.titlePath(), 'passed'));
    runner.on('pending', (test) => record(test.file, test.titlePath(), 'skipped'));
    runner.on('fail', (test, error) => {
      const details = { text: String(error?.stack ?? error), in_set_up: test.type === 'hook' };
      record(test.file, test.titlePath(), 'failed', details);
    });
  }
};
