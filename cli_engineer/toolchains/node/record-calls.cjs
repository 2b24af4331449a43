// Records one call that a test makes, as code that makes it again. `differential/calls.py` has the format.
'use strict';
const fs = require('node:fs');
const os = require('node:os');
const { types } = require('node:util');

const HOLE = '\0';
const MOST_CALLS = 1000;
const MOST_ITEMS = 30;
const LONGEST_LINE = 1500;
const DEEPEST = 6;

const made = new WeakMap(); // the call that has made each object
const counts = new Map();
const seen = new Set();
const code = (text, parts = []) => ({ code: text, parts });

// Throws for a value that cannot be written as code.
function form(value, depth = 0) {
  const inner = (item) => form(item, depth + 1);
  if (depth > DEEPEST || (typeof value === 'string' && value.includes(`${os.tmpdir()}/`))) throw new Error();
  if (value === null || ['string', 'boolean'].includes(typeof value) || Number.isFinite(value)) return value;
  if (value === undefined || typeof value === 'number' || types.isRegExp(value)) return code(String(value));
  if (typeof value === 'bigint') return code(`${value}n`);
  if (made.has(value)) return made.get(value);
  if (types.isDate(value)) return code(`new Date(${value.getTime()})`);
  if (types.isMap(value) || types.isSet(value)) return code(`new ${value.constructor.name}(${HOLE})`, [inner([...value])]);
  if (Array.isArray(value) && value.length <= MOST_ITEMS) return Array.from(value, inner);
  const prototype = Object.getPrototypeOf(value);
  if (typeof value !== 'object' || (prototype && Object.getPrototypeOf(prototype))) throw new Error();
  const keys = Object.keys(value).map((key) => (/^[a-z]\w*$/i.test(key) ? key : `[${JSON.stringify(key)}]`));
  return code(`{${keys.map((key) => `${key}: ${HOLE}`).join(', ')}}`, Object.values(value).map(inner));
}

function callOf(name, receiver, given) {
  while (given.length && given.at(-1) === undefined) given.pop();
  const parts = given.map((value) => form(value));
  const passed = parts.map((part) => ['', part]);
  const [holder, member] = name.split('.');
  if (member === 'constructor') {
    made.set(receiver, code(`new ${holder}(${parts.map(() => HOLE).join(', ')})`, parts));
    return { callee: code(`new ${holder}`), arguments: passed };
  }
  const isAMethod = member && typeof receiver !== 'function';
  return { callee: isAMethod ? code(`${HOLE}.${member}`, [form(receiver)]) : code(name), arguments: passed };
}

module.exports = function record(log, path, name, receiver, given) {
  counts.set(name, (counts.get(name) ?? 0) + 1);
  if (counts.get(name) > MOST_CALLS && !name.endsWith('.constructor')) return;
  let call = {};
  try {
    call = callOf(name, receiver, given);
  } catch {
    // which leaves an entry that says no more than that it was called
  }
  const line = JSON.stringify({ path, name, ...call });
  if (line.length < LONGEST_LINE && !seen.has(line)) fs.appendFileSync(log, `${line}\n`);
  seen.add(line);
};
