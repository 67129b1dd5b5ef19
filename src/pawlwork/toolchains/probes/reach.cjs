// Gives module loaders the copies of the changed files, and records which test reaches each of their statements.
// `toolchains/reach.py` has the report's format.
const fs = require("fs");
const modules = require("module");
const vm = require("vm");
const { AsyncResource } = require("async_hooks");
const { EventEmitter } = require("events");
const { resolve } = require("path");
const { fileURLToPath } = require("url");

const { readFileSync, openSync, writeSync, closeSync } = fs; // These are taken now, since tests stub them.
const report = process.env.PAWLWORK_REACH;
// Anything else that reads a file, such as a linter or a test, gets the real one.
const LOADER = /node:internal\/modules\/|\/node_modules\/(@jest|jest-runtime|@vitest|vitest|vite|vite-node|tsx|ts-node)\//;

const files = new Map();
for (const row of readFileSync(process.env.PAWLWORK_REACH_NODE, "utf8").split("\n")) {
  const [number, path, copy] = row.split("\t");
  files.set(path, { number, copy });
}

function write(line) {
  try {
    const descriptor = openSync(report, "a");
    writeSync(descriptor, `${line}\n`);
    closeSync(descriptor);
  } catch {
    // The statement then counts as not reached.
  }
}

function callerOf(callee) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: 1 });
  const holder = {};
  Error.captureStackTrace(holder, callee);
  const [frame] = holder.stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return (frame && frame.getFileName()) || "";
}

function changedFile(path) {
  if (String(path).startsWith("file:")) return files.get(fileURLToPath(path));
  return typeof path === "string" ? files.get(resolve(path)) : undefined;
}

function useCopy(file) {
  // c8 would lay the positions that it gets from the copy over the real file, and a build would keep the probes.
  const isUsable = !process.env.NODE_V8_COVERAGE && !process.argv.includes("build");
  write(`${isUsable ? "loaded" : "unseen"}\t${file.number}`);
  return isUsable;
}

function redirect(owner, name) {
  const read = owner[name];
  owner[name] = function readCopy(path, ...rest) {
    const file = changedFile(path);
    const isRedirected = file && LOADER.test(callerOf(readCopy)) && useCopy(file);
    return read.call(this, isRedirected ? file.copy : path, ...rest);
  };
}

redirect(fs, "readFileSync");
redirect(fs.promises, "readFile");
modules.syncBuiltinESMExports();

let startedTest = process.env.PAWLWORK_TEST || "";

function currentTest(scope) {
  const vitest = scope.__vitest_worker__ || globalThis.__vitest_worker__;
  if (vitest) return vitest.current && vitest.current.type === "test" ? vitest.current.name : "";
  const jest = scope[Symbol.for("$$jest-matchers-object")];
  return jest ? jest.state.currentTestName || "" : startedTest;
}

function defineHit(scope) {
  const lastTests = [];
  const hit = (site) => {
    const test = currentTest(scope);
    if (lastTests[site] === test) return;
    lastTests[site] = test;
    write(`${site}\t${test}`);
  };
  Object.defineProperty(scope, "__pawlHit", { value: hit, configurable: true, writable: true });
}

defineHit(globalThis);
// Jest runs each file in a context of its own.
const { createContext, runInContext } = vm;
vm.createContext = (...details) => {
  const context = createContext(...details);
  defineHit(runInContext("globalThis", context));
  return context;
};

if (process.env.NODE_TEST_CONTEXT) {
  // Node's own runner makes each test an async resource.
  const { runInAsyncScope } = AsyncResource.prototype;
  AsyncResource.prototype.runInAsyncScope = function (...details) {
    if (typeof this.nesting === "number") startedTest = this.constructor.name === "Test" ? this.name : "";
    return runInAsyncScope.apply(this, details);
  };
} else if (/mocha/.test(process.argv[1] || "")) {
  const { emit } = EventEmitter.prototype;
  EventEmitter.prototype.emit = function (event, test) {
    if (event === "test" && this.suite) startedTest = test.title;
    if (event === "test end" && this.suite) startedTest = "";
    return emit.apply(this, arguments);
  };
}
