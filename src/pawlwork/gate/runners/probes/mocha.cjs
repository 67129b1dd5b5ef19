// Writes a line for each of Mocha's results, beside whatever reporter the project chose.
const { EventEmitter } = require("events");
const { openSync, writeSync } = require("fs"); // Taken now, since tests stub them.
const { stringify } = JSON;

function keepGoing(suite) {
  suite._bail = false; // An old failure would hide all after it.
  (suite.suites || []).forEach(keepGoing);
}

function watch(runner, file, pattern) {
  const report = openSync(file, "a");
  const write = (outcome) => (test, error) => {
    const isHook = test.type === "hook";
    const titles = test.titlePath().slice(0, isHook ? -1 : undefined);
    const message = error ? `${error.name}: ${error.message}` : "";
    writeSync(report, `${stringify({ file: test.file || "", titles, outcome, message, isHook })}\n`);
  };
  runner.on("pass", write("passed"));
  runner.on("fail", write("failed"));
  runner.on("pending", write("skipped"));
  keepGoing(runner.suite);
  if (pattern && String(runner._grep) === "/.*/") runner.grep(new RegExp(pattern));
  delete process.env.PAWLWORK_REPORTS; // A runner that a test starts is that test's business.
}

// Mocha's runner is an event emitter in every version, whether that is a CommonJS or an ES module.
module.exports = (file, pattern) => {
  const emit = EventEmitter.prototype.emit;
  EventEmitter.prototype.emit = function (event, ...details) {
    if (event === "start" && this.suite && typeof this.grep === "function") {
      EventEmitter.prototype.emit = emit;
      watch(this, file, pattern);
    }
    return emit.call(this, event, ...details);
  };
};
