// Adds one test's result to the report that `toolchains/reports.py` reads.
'use strict';
const { appendFileSync } = require('node:fs');
const path = require('node:path');

const report = path.join(process.env.CLI_ENGINEER_REPORTS, 'cases.jsonl');

module.exports = function record(file, titles, state, details = {}) {
  appendFileSync(report, `${JSON.stringify({ file: file || '', name: titles.join('::'), state, ...details })}\n`);
};
