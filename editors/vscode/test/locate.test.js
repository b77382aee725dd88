const assert = require("node:assert/strict");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { after, test } = require("node:test");
const { locate } = require("../src/locate");

const root = fs.mkdtempSync(path.join(os.tmpdir(), "autodetach-"));
after(() => fs.rmSync(root, { recursive: true }));

function install(folder, mode = 0o755) {
  const file = path.join(root, folder, `autodetach${process.platform === "win32" ? ".exe" : ""}`);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, "", { mode });
  return file;
}

const python = (folder) => path.join(root, folder, "python");
const onPath = install("tools");
const searchPath = [path.join(root, "nothing"), path.dirname(onPath)].join(path.delimiter);

test("the selected environment comes before PATH", () => {
  const selected = install("venv/bin");
  const interpreters = [python("bare/bin"), python("venv/bin")];
  assert.equal(locate({ interpreters, searchPath }), selected);
});

test("a conda environment on Windows has its programs under Scripts", () => {
  const selected = install("conda/Scripts");
  assert.equal(locate({ interpreters: [python("conda")], searchPath }), selected);
});

test("PATH serves when the environment lacks the program", () => {
  assert.equal(locate({ interpreters: [python("bare/bin")], searchPath }), onPath);
});

test("the setting wins, and a wrong one is not passed over", () => {
  const configured = install("my tools");
  assert.equal(locate({ configured, searchPath }), configured);
  assert.equal(locate({ configured: `${configured}-old`, searchPath }), undefined);
  assert.equal(locate({ configured: path.dirname(configured), searchPath }), undefined);
});

test("a program in the current folder is never taken", (context) => {
  const before = process.cwd();
  context.after(() => process.chdir(before));
  process.chdir(path.dirname(install("workspace")));
  assert.equal(locate({ interpreters: ["python"], searchPath: `.${path.delimiter}` }), undefined);
});
