// Installs autodetach.vsix in code-server on loopback, and uses it in headless Chromium.
// Needs `autodetach`, `code-server` and `chromium` on PATH. An argument names the screenshot.

const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");
const { chromium } = require("playwright-core");

const PATIENCE = 120_000;
const SAMPLE = path.join(__dirname, "..", "..", "sample");
const SETTINGS = {
  "chat.disableAIFeatures": true,
  "editor.codeActionsOnSave": { "source.fixAll.autodetach": "explicit" },
  "editor.minimap.enabled": false,
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  "notebook.codeActionsOnSave": { "notebook.source.fixAll.autodetach": "explicit" },
  "telemetry.telemetryLevel": "off",
  "workbench.colorTheme": "Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};
const CELLS = [
  "%matplotlib inline\nimport torch\nmodel = torch.nn.Linear(4, 1)\ntotal = 0",
  "for x in torch.randn(9, 4):\n    loss = model(x).sum()\n    loss.backward()\n    total += loss",
];

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "autodetach-"));
const searchPath = process.env.PATH.split(path.delimiter);

function which(name) {
  const found = searchPath.map((folder) => path.join(folder, name)).find(fs.existsSync);
  assert.ok(found, `${name} is not on PATH`);
  return found;
}

function write(name, contents) {
  const file = path.join(scratch, name);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, typeof contents === "string" ? contents : JSON.stringify(contents));
}

const read = (name) => fs.readFileSync(path.join(scratch, name), "utf8");

/** Waits for the code that `fix --yes` gave. VS Code lays out a notebook's JSON its own way. */
function untilFixed(name) {
  const cells = (json) => JSON.parse(json).cells.map((cell) => [cell.source].flat().join(""));
  const code = (file) => (name.endsWith(".py") ? read(file) : JSON.stringify(cells(read(file))));
  const [edited, expected] = [`project/${name}`, `expected/${name}`];
  return until(name, () => read(edited) && code(edited) === code(expected));
}

async function until(what, condition) {
  const deadline = Date.now() + PATIENCE;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `gave up waiting for ${what}`);
    await sleep(250);
  }
}

function makeProject() {
  fs.cpSync(SAMPLE, path.join(scratch, "project"), { recursive: true });
  const code = (source) => ({ cell_type: "code", metadata: {}, outputs: [], source });
  const notebook = {
    cells: [{ cell_type: "markdown", metadata: {}, source: "# Sums" }, ...CELLS.map(code)],
    metadata: { language_info: { name: "python" } },
    nbformat: 4,
    nbformat_minor: 4,
  };
  write("project/sums.ipynb", notebook);
  write("project/totals.ipynb", notebook);
  write("project/totals.py", `${CELLS.join("\n").replace(/^%.*\n/, "")}\n`);
  fs.cpSync(path.join(scratch, "project"), path.join(scratch, "expected"), { recursive: true });
  execFileSync(which("autodetach"), ["fix", "--yes"], { cwd: path.join(scratch, "expected") });
}

/** Runs `use` on a page of a new code-server that has `folders` as its PATH. */
async function inEditor(browser, name, folders, use) {
  const home = path.join(scratch, name);
  write(`${name}/User/settings.json`, SETTINGS);
  const flags = ["--config", path.join(home, "config.yaml"), "--user-data-dir", home];
  flags.push("--extensions-dir", path.join(home, "extensions"));
  const env = { ...process.env, PATH: folders.join(path.delimiter), EXTENSIONS_GALLERY: "{}" };
  const vsix = path.join(__dirname, "..", "autodetach.vsix");
  execFileSync(which("code-server"), [...flags, "--install-extension", vsix], { env });
  flags.push("--bind-addr", "127.0.0.1:0", "--disable-telemetry", "--disable-update-check");
  flags.push("--disable-workspace-trust", "--disable-proxy");
  env.VSCODE_CLI = "1"; // or a login shell's PATH takes the place of ours
  env.PASSWORD = crypto.randomUUID();
  const server = spawn(which("code-server"), flags, { env, detached: true });
  // A hover may take a quarter of the editor's height.
  const page = await browser.newPage({ viewport: { width: 1200, height: 2200 } });
  try {
    let log = "";
    server.stdout.on("data", (data) => (log += data));
    const address = () => /listening on (http:\S+)/.exec(log)?.[1];
    await until("code-server", address);
    page.setDefaultTimeout(PATIENCE);
    await page.route(
      (url) => url.hostname !== "127.0.0.1",
      (route) => route.abort(),
    );
    await page.request.post(`${address()}login`, { form: { password: env.PASSWORD } });
    await page.goto(`${address()}?folder=${encodeURIComponent(path.join(scratch, "project"))}`);
    await use(page);
  } catch (error) {
    await page.screenshot({ path: path.join(scratch, "failure.png") });
    throw error;
  } finally {
    await page.close();
    process.kill(-server.pid);
    await once(server, "exit");
  }
}

const open = (page, name) => page.getByRole("treeitem", { name }).first().dblclick();

async function command(page, name) {
  await page.keyboard.press("F1");
  await page.locator(".quick-input-box input").fill(`>${name}`);
  await page.locator(".quick-input-list .monaco-list-row", { hasText: name }).first().click();
}

/** Clicks on the first finding, and leaves the mouse over it. Returns the hover's text. */
async function pointAtFinding(page) {
  const squiggle = page.locator(".squiggly-warning:visible").first();
  await squiggle.waitFor();
  const { x, y, height } = await squiggle.boundingBox();
  await page.mouse.click(x + 12, y + height / 2);
  await page.mouse.move(x + 20, y + height / 2, { steps: 5 });
  const hover = page.locator(".monaco-hover:visible", { hasText: "@@" });
  await hover.locator(".monaco-tokenized-source").waitFor();
  return hover.innerText();
}

async function applyQuickFix(page, safety) {
  await page.keyboard.press("ArrowRight"); // closes the hover
  await page.keyboard.press("Control+.");
  await page.locator(".action-widget .monaco-list-row.focused", { hasText: safety }).waitFor();
  await page.keyboard.press("Enter");
  await page.locator(".squiggly-warning:visible").first().waitFor({ state: "hidden" });
  await command(page, "File: Save All Files");
}

async function fixesScripts(page) {
  await open(page, "train.py");
  assert.match(await pointAtFinding(page), /\+\s+loss\.backward\(\)/);
  if (process.argv[2]) {
    const clip = { x: 0, y: 0, width: 1200, height: 770 };
    await page.screenshot({ path: process.argv[2], clip, animations: "disabled" });
  }
  await applyQuickFix(page, "(review)");
  await untilFixed("train.py");
  await untilFixed("steps.py");
  console.log("a quick-fix over two files gave the same text as fix --yes");
}

async function fixesNotebook(page) {
  await open(page, "sums.ipynb");
  assert.match(await pointAtFinding(page), /sums\.ipynb:cell\s3/);
  await applyQuickFix(page, "(safe)");
  await untilFixed("sums.ipynb");
  console.log("a quick-fix in a notebook gave the same cells as fix --yes");
}

async function fixesOnSave(page) {
  for (const name of ["totals.py", "totals.ipynb"]) {
    await open(page, name);
    await pointAtFinding(page);
    await page.keyboard.press("Control+s");
    await untilFixed(name);
  }
  console.log("saving a script and a notebook applied their safe rewrites");
}

/** Offers what is used of the Python extension, with a command to select an interpreter. */
function standInForPythonExtension(name) {
  const folder = `${name}/extensions/ms-python.python-1.0.0`;
  write(`${folder}/package.json`, {
    name: "python",
    publisher: "ms-python",
    version: "1.0.0",
    engines: { vscode: "^1.91.0" },
    main: "main.js",
    contributes: { commands: [{ command: "python.choose", title: "Choose Environment" }] },
  });
  const interpreter = path.join(path.dirname(which("autodetach")), "python");
  write(
    `${folder}/main.js`,
    `const vscode = require("vscode");
    const changed = new vscode.EventEmitter();
    let path = "/nowhere/python";
    vscode.commands.registerCommand("python.choose", () => {
      path = ${JSON.stringify(interpreter)};
      changed.fire({ path });
    });
    exports.activate = () => ({
      environments: {
        getActiveEnvironmentPath: () => ({ path }),
        resolveEnvironment: async ({ path }) => ({ executable: { uri: vscode.Uri.file(path) } }),
        onDidChangeActiveEnvironmentPath: changed.event,
      },
    });`,
  );
}

async function followsEnvironment(page) {
  await open(page, "train.py");
  await page.locator(".notification-toast", { hasText: "pip install ." }).waitFor();
  console.log("without autodetach on PATH, the extension says how to install it");
  await command(page, "Choose Environment");
  await page.locator(".squiggly-warning").first().waitFor();
  console.log("it starts the autodetach of a newly selected environment");
}

async function main() {
  makeProject();
  const browser = await chromium.launch({
    executablePath: which("chromium"),
    args: ["--disable-gpu", "--disable-quic"],
  });
  try {
    await inEditor(browser, "installed", searchPath, async (page) => {
      await fixesScripts(page);
      await fixesNotebook(page);
      await fixesOnSave(page);
    });
    const without = searchPath.filter((folder) => !fs.existsSync(path.join(folder, "autodetach")));
    fs.cpSync(SAMPLE, path.join(scratch, "project"), { recursive: true });
    standInForPythonExtension("missing");
    await inEditor(browser, "missing", without, followsEnvironment);
  } finally {
    await browser.close();
  }
  fs.rmSync(scratch, { recursive: true });
}

main().catch((error) => {
  console.error(error, `\nThe files are kept in ${scratch}`);
  process.exitCode = 1;
});
