// Loaded by every Node.js that a check starts. It asks Jest, Vitest and Mocha for a report, wherever they were called from.
const { PAWLWORK_REPORTS: reports, PAWLWORK_ONLY: only, JEST_WORKER_ID, VITEST } = process.env;
const program = process.argv[1] || "";
const given = (flag) => process.argv.some((word) => flag.test(word));

const titles = only && only.split("\n").map((title) => title.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
const pattern = titles && `(${titles.join("|")})$`;

function add(flags) {
  if (!given(/^--bail|^-b$/)) flags.push("--bail=0");
  if (pattern && !given(/^-t|^--test-?[nN]ame-?[pP]attern/)) flags.push(`--testNamePattern=${pattern}`);
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...flags);
}

// A runner that a test starts is that test's business.
if (reports && !JEST_WORKER_ID && !VITEST && !given(/^--output-?[fF]ile/)) {
  const file = `${reports}/jest-${process.pid}.json`;
  if (/\/(\.bin\/jest|jest(-cli)?\/bin\/jest(\.js)?|react-scripts\/scripts\/test(\.js)?)$/.test(program)) {
    add(["--json", `--outputFile=${file}`]);
  } else if (/\/(\.bin\/vitest|vitest\/vitest\.mjs)$/.test(program)) {
    add([...(given(/^--reporter/) ? [] : ["--reporter=default"]), "--reporter=json", `--outputFile.json=${file}`]);
  }
}

if (reports && /\/(\.?bin\/_?mocha|mocha\/lib\/cli(\/cli|\/index)?)(\.js)?$/.test(program)) {
  require("./mocha.cjs")(`${reports}/mocha-${process.pid}.mocha`, pattern);
}
