// Reports what node's runner, jest, vitest and mocha run. Every Node process of a check loads it, so it keeps to old syntax.
'use strict';
const { appendFileSync, existsSync, readFileSync, readdirSync, realpathSync } = require('fs');
const Module = require('module');
const path = require('path');
const { Readable } = require('stream');

const reportFile = process.env.PROBATUM_REPORT;
const standIns = path.join(__dirname, 'bin') + ':';

/** One run of a runner. Unless it only hands out files, what it starts from now on finds no report. */
function begin(runner, { handsOutFiles } = {}) {
  const say = (...fields) => {
    const line = [runner, ...fields].map((field) => String(field).replace(/[\0-\x1f]/g, ' '));
    try {
      appendFileSync(reportFile, line.join('\t') + '\n');
    } catch (_) {
      // A report without its end counts as cut short.
    }
  };
  if (!handsOutFiles) {
    delete process.env.PROBATUM_REPORT;
    if (process.env.PATH) process.env.PATH = process.env.PATH.replace(standIns, '');
  }
  say('begin');
  let isOpen = true;
  return {
    test: (status, file, names) => say(status, file || '', names.join(' > ')),
    broken: () => say('broken'),
    end(word = 'end') {
      if (isOpen) say(word);
      isOpen = false;
      process.env.PROBATUM_REPORT = reportFile;
    },
  };
}

/** Listens in the process that runs the tests, where the choice of reporter plays no part. */
function hookNodeTest() {
  const titles = [];
  const count = { queued: 0, reported: 0, failed: 0 };
  let report, heard, hasPlan;
  const open = () => {
    report = begin('node:test');
    process.on('exit', (code) => {
      if (code !== 0 && (hasPlan ? count.failed : count.reported) === 0) report.broken();
      else if (!hasPlan && count.reported < count.queued) return;
      report.end();
    });
  };
  if (process.env.NODE_TEST_CONTEXT) open();
  else if (process.execArgv.includes('--test')) {
    const parent = begin('node:test', { handsOutFiles: true });
    process.on('exit', () => parent.end());
  }

  const relaying = new WeakSet();
  const hear = (stream, type, data) => {
    if (!heard && !relaying.has(stream) && (type === 'test:enqueue' || type === 'test:start')) {
      const isFile = data.file ? path.resolve(data.name) === data.file : path.isAbsolute(data.name);
      if (isFile) relaying.add(stream);
      else if (report || process.env.PROBATUM_REPORT) heard = stream;
      if (heard && !report) open();
    }
    if (stream !== heard) return;
    if (type === 'test:enqueue') count.queued++;
    if (type === 'test:start') titles.splice(data.nesting, Infinity, data.name);
    if (type === 'test:plan' && data.nesting === 0) hasPlan = true;
    if (type !== 'test:pass' && type !== 'test:fail') return;
    count.reported++;
    const isSkipped = [data.skip, data.todo].some((why) => why !== undefined && why !== false);
    const status = isSkipped ? 'skipped' : type === 'test:pass' ? 'passed' : 'failed';
    if (data.details && data.details.type === 'suite' && !data.skip) return;
    if (status === 'failed') count.failed++;
    const file = (process.env.NODE_TEST_CONTEXT && process.argv[1]) || data.file;
    report.test(status, file, [...titles.slice(0, data.nesting), data.name]);
  };
  const inherited = Object.getPrototypeOf(Readable.prototype);
  Object.defineProperty(Readable.prototype, 'emit', {
    configurable: true,
    writable: true,
    value: function emit(type, data) {
      const isResult = typeof type === 'string' && type.startsWith('test:');
      if (isResult && this.constructor.name === 'TestsStream') hear(this, type, data);
      return inherited.emit.apply(this, arguments);
    },
  });
}

/** Wraps three of jest's functions, which leaves its reporters and flags as the project set them. */
function hookJest() {
  let report, hasScheduled;
  const wrappers = {
    '@jest/core': {
      runCLI: (runCLI) => (argv, ...rest) => {
        const runsNothing = argv.listTests || argv.showConfig || argv.clearCache;
        if (runsNothing || !process.env.PROBATUM_REPORT) return runCLI(argv, ...rest);
        const own = (report = begin('jest'));
        process.on('exit', () => hasScheduled || own.end());
        return runCLI(argv, ...rest).then((outcome) => (own.end(), outcome));
      },
    },
    '@jest/test-result': {
      makeEmptyAggregatedTestResult: (make) => () => ((hasScheduled = true), make()),
      addResult: (addResult) => (all, file) => {
        if (report && file.testExecError) report.broken();
        for (const { status, ancestorTitles, title } of report ? file.testResults : []) {
          const known = status === 'passed' || status === 'failed' ? status : 'skipped';
          report.test(known, file.testFilePath, [...ancestorTitles, title]);
        }
        return addResult(all, file);
      },
    },
  };
  const load = Module._load;
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    if (!Object.keys(wrappers).includes(request)) return loaded;
    const members = Object.getOwnPropertyDescriptors(loaded);
    for (const [name, wrap] of Object.entries(wrappers[request])) {
      if (members[name]) members[name] = { enumerable: true, value: wrap(loaded[name]) };
    }
    return Object.defineProperties({}, members);
  };
}

/** Adds a reporter, unless the flag for it would displace those of the project's config. */
function hookVitest() {
  const args = process.argv.slice(2);
  if (args.some((arg) => /^(list|init|bench|-v|--version|-h|--help)$/.test(arg))) return;
  const hasOwn = args.some((arg) => arg.startsWith('--reporter'));
  const configs = [...readdirSync('.'), ...args.map((arg) => arg.replace(/^--config=/, ''))];
  const namesReporters = (file) =>
    /config.*\.[cm]?[jt]s$/.test(file) && /vite/.test(file) && existsSync(file) &&
    /\breporters\b/.test(readFileSync(file, 'utf8'));
  if (!hasOwn && configs.some(namesReporters)) return;
  global[Symbol.for('probatum.begin')] = begin;
  const added = [...(hasOwn ? [] : ['default']), path.join(__dirname, 'vitest.mjs')];
  const at = args.includes('--') ? args.indexOf('--') : args.length;
  process.argv.splice(2 + at, 0, ...added.map((reporter) => `--reporter=${reporter}`));
}

/** Listens to mocha's runner beside the project's own reporter. In a parallel run, that is the main process's. */
function hookMocha() {
  const { EventEmitter } = require('events');
  const emit = EventEmitter.prototype.emit;
  const statuses = { pass: 'passed', fail: 'failed', pending: 'skipped' };
  let report, runner;
  process.on('exit', (code) => {
    if (report || code === 0 || !process.env.PROBATUM_REPORT || hasHandedOver) return;
    const unloaded = begin('mocha');
    unloaded.broken();
    unloaded.end();
  });
  // With options for node, mocha starts itself again.
  let hasHandedOver = false;
  EventEmitter.prototype.emit = function (type, test) {
    if (type === 'spawn') hasHandedOver = true;
    if (type === 'start' && !report && process.env.PROBATUM_REPORT && /Runner$/.test(this.constructor.name)) {
      [report, runner] = [begin('mocha'), this];
    }
    if (this === runner && type === 'end') report.end();
    if (this === runner && statuses[type]) report.test(statuses[type], test.file, test.titlePath());
    return emit.apply(this, arguments);
  };
}

try {
  if (reportFile && require('worker_threads').isMainThread) {
    // For the scripts that a package manager runs.
    if (process.env.PATH && !process.env.PATH.includes(standIns)) process.env.PATH = standIns + process.env.PATH;
    hookNodeTest();
    hookJest();
    const script = process.argv[1] || '';
    if (/vitest(\.mjs)?$/.test(script) && realpathSync(script).endsWith('/vitest.mjs')) hookVitest();
    if (/mocha/.test(script) && /\/mocha\/(bin\/_?mocha|lib\/cli\/cli)(\.c?js)?$/.test(realpathSync(script))) hookMocha();
  }
} catch (_) {
  // Not a Node that is known. Only its exit code is judged.
}
