// Lists and calls the public methods of the TypeScript SDK in the current folder. ../program.py has the protocol.
// The signatures come from the source, through the SDK's own compiler. The calls go to the built package.

import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import readline from "node:readline";
import { pathToFileURL } from "node:url";

const MAX_DEPTH = 4;
const require = createRequire(path.resolve("package.json"));
const ts = require("typescript");
const manifest = require("./package.json");

const entry = ["src/index.ts", "src/index.mts", "index.ts", "lib/index.ts"].find(fs.existsSync);
if (!entry) throw new Error("there is no src/index.ts");
const config = ts.parseJsonConfigFileContent(ts.readConfigFile("tsconfig.json", ts.sys.readFile).config, ts.sys, ".");
const program = ts.createProgram([entry], { ...config.options, strictNullChecks: true });
const checker = program.getTypeChecker();
const built = await import(pathToFileURL(builtFile()));
const sdk = { ...built.default, ...built };

function builtFile() {
  let target = manifest.exports?.["."] ?? manifest.exports;
  while (target && typeof target === "object") target = target.node ?? target.import ?? target.default ?? target.require;
  return require.resolve(path.resolve(target ?? manifest.main ?? "index.js"));
}

// Signatures.

const types = {};
const keys = new Map();
const declarationOf = (symbol) => symbol?.valueDeclaration ?? symbol?.declarations?.[0];
const typeOf = (symbol) => checker.getTypeOfSymbolAtLocation(symbol, program.getSourceFile(entry));
const isOwn = (node) => Boolean(node) && !node.getSourceFile().fileName.includes("node_modules");

function isPublic(symbol) {
  const declaration = declarationOf(symbol);
  const hidden = ts.ModifierFlags.Private | ts.ModifierFlags.Protected;
  return !/^[_#]/.test(symbol.name) && !(declaration && ts.getCombinedModifierFlags(declaration) & hidden);
}

// Returns the type's key in `types`.
function describe(declared) {
  const type = checker.getNonNullableType(checker.getBaseConstraintOfType(declared) ?? declared);
  if (!keys.has(type)) {
    keys.set(type, String(keys.size));
    types[keys.get(type)] = declared.flags & ts.TypeFlags.Unknown ? { kind: "any" } : shapeOf(type);
  }
  return keys.get(type);
}

function shapeOf(type) {
  const flags = ts.TypeFlags;
  if (type.flags & (flags.Any | flags.NonPrimitive)) return { kind: "any" };
  if (type.flags & flags.BooleanLike) return { kind: "boolean" };
  if (type.isStringLiteral() || type.isNumberLiteral()) return { kind: "any", values: [type.value] };
  if (type.isUnion()) return { kind: "union", options: type.types.map(describe) };
  if (type.flags & flags.StringLike) return { kind: "string" };
  if (type.symbol?.name === "Date") return { kind: "string", format: "date-time" };
  if (type.flags & flags.NumberLike) return { kind: "number" };
  if (type.flags & flags.Never || type.getCallSignatures().length) return { kind: "other" };
  if (checker.isArrayLikeType(type)) return { kind: "list", item: describe(type.getNumberIndexType()) };
  const properties = type.getProperties().filter(isPublic);
  if (!properties.length) {
    const item = type.getStringIndexType();
    return item ? { kind: "map", item: describe(item) } : { kind: "any" };
  }
  const own = properties.filter((symbol) => !declarationOf(symbol) || isOwn(declarationOf(symbol)));
  if (!own.length) return { kind: "other" };
  const fields = own.map((symbol) => field(symbol, !(symbol.flags & ts.SymbolFlags.Optional)));
  return { kind: "object", fields };
}

function field(symbol, isRequired) {
  return { name: symbol.name, type: describe(typeOf(symbol)), is_required: isRequired };
}

// Overloads are merged: a parameter takes what any of them takes, under the name that it has in the first.
function parametersOf(signatures) {
  const parameters = [];
  for (const signature of signatures) {
    signature.parameters.forEach((symbol, index) => {
      const declaration = declarationOf(symbol);
      const isRequired = !declaration.dotDotDotToken && !checker.isOptionalParameter(declaration);
      const described = field(symbol, isRequired && signatures.every((each) => each.parameters[index]));
      if (parameters[index]) {
        const options = [parameters[index].type, described.type];
        parameters[index].type = options.join("|");
        types[parameters[index].type] = { kind: "union", options };
      }
      parameters[index] ??= described;
    });
  }
  return parameters;
}

function exportedClasses() {
  const classes = new Map();
  for (const symbol of checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)))) {
    const signatures = typeOf(symbol).getConstructSignatures();
    if (signatures.length && sdk[symbol.name]) classes.set(symbol.name, signatures);
  }
  return classes;
}

function* methodsOf(type, prefix = "", ancestors = []) {
  for (const symbol of type.getProperties()) {
    // The last declaration of an overloaded method is its body.
    const declaration = symbol.declarations?.at(-1);
    if (!isPublic(symbol) || !isOwn(declaration)) continue;
    const member = checker.getNonNullableType(typeOf(symbol));
    const signatures = member.getCallSignatures();
    if (signatures.length) {
      const file = declaration.getSourceFile();
      const line = file.getLineAndCharacterOfPosition(declaration.getStart()).line + 1;
      const parameters = parametersOf(signatures);
      yield { name: prefix + symbol.name, path: path.relative(".", file.fileName), line, parameters };
    } else if (ancestors.length < MAX_DEPTH && !ancestors.includes(member)) {
      yield* methodsOf(member, `${prefix}${symbol.name}.`, [...ancestors, type]);
    }
  }
}

// Calls.

const classes = exportedClasses();
const methods = new Map();

function methodsOfClient(name) {
  if (!methods.has(name)) methods.set(name, [...methodsOf(classes.get(name)[0].getReturnType())]);
  return methods.get(name);
}

// Turns JSON into a value of the type. Only a date needs more than JSON has.
function build(value, key) {
  const shapes = optionsOf(key);
  if (typeof value === "string") return shapes.every((shape) => shape.format) ? new Date(value) : value;
  const item = shapes.find((shape) => shape.item)?.item;
  if (Array.isArray(value)) return item ? value.map((each) => build(each, item)) : value;
  if (!(value instanceof Object)) return value;
  const fields = shapes.flatMap((shape) => shape.fields ?? []);
  const entries = Object.entries(value).map(([name, each]) => {
    const type = fields.find((field) => field.name === name)?.type ?? item;
    return [name, type ? build(each, type) : each];
  });
  return Object.fromEntries(entries);
}

function optionsOf(key) {
  return types[key].kind === "union" ? types[key].options.flatMap(optionsOf) : [types[key]];
}

function inOrder(values, parameters) {
  return parameters.map(({ name, type }) => (name in values ? build(values[name], type) : undefined));
}

function errorAnswer(error) {
  const attributes = error instanceof Object ? { ...error } : {};
  const plain = Object.entries(attributes).filter(([, value]) => isSerializable(value));
  return { error: { text: String(error?.message ?? error), ...Object.fromEntries(plain) } };
}

function isSerializable(value) {
  try {
    return JSON.stringify(value) !== undefined;
  } catch {
    return false;
  }
}

async function call(client, method, values) {
  const names = method.name.split(".");
  const owner = names.slice(0, -1).reduce((parent, name) => parent[name], client);
  const inputs = inOrder(values, method.parameters);
  try {
    const result = await owner[names.at(-1)](...inputs);
    const isEnvelope = result instanceof Object && "data" in result && "error" in result;
    if (isEnvelope && result.error) return errorAnswer(result.error);
    return { result: (isEnvelope ? result.data : result) ?? null };
  } catch (error) {
    return errorAnswer(error);
  }
}

async function answer(request) {
  if (!request.client) {
    const signatures = [...classes].map(([name, each]) => ({ name, parameters: parametersOf(each) }));
    return { result: { signatures, types } };
  }
  const client = new sdk[request.client](...inOrder(request.settings, parametersOf(classes.get(request.client))));
  const signatures = methodsOfClient(request.client);
  if (!request.method) return { result: { signatures, types } };
  const method = signatures.find(({ name }) => name === request.method);
  return call(client, method, request.arguments);
}

console.log = console.info = console.error; // What the SDK prints must not pass for an answer.
process.on("unhandledRejection", () => {});
for await (const line of readline.createInterface({ input: process.stdin })) {
  const reply = await answer(JSON.parse(line))
    .then(JSON.stringify)
    .catch((error) => JSON.stringify({ missing: String(error) }));
  process.stdout.write(`${reply}\n`);
}
