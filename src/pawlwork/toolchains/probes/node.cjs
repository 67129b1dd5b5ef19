// Loaded by every Node.js that a check starts. The gate appends a call of `probe` for each runner that has one.
//
// A probe's script can use `reportPath`, which lacks only a suffix, and the names below.
const { PAWLWORK_REPORTS: reportsFolder, PAWLWORK_ONLY: selection } = process.env;

// The titles of the tests to run, and a regular expression for them. Both are empty if all tests are to run.
const selectedTitles = selection ? selection.split("\n") : [];
const titlePattern = selection ? `(${selectedTitles.map(escapePattern).join("|")})$` : "";

// The full paths of the files that hold those tests. It is empty unless all of them are known.
const selectedFiles = process.env.PAWLWORK_ONLY_FILES ? process.env.PAWLWORK_ONLY_FILES.split("\n") : [];

if (process.env.PAWLWORK_REACH_NODE) require("./reach.cjs");

function escapePattern(text) {
  return text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
}

// Whether the runner's command line has a word that matches.
function given(flag) {
  return process.argv.some((word) => flag.test(word));
}

function addFlags(flags) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...flags);
}

function probe(runner, programPattern, script) {
  if (reportsFolder && new RegExp(programPattern).test(process.argv[1] || "")) {
    script(`${reportsFolder}/${runner}-${process.pid}`);
  }
}
