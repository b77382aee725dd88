// Finds the autodetach program on disk. Nothing is run to find it.

const fs = require("node:fs");
const path = require("node:path");

const NAME = process.platform === "win32" ? "autodetach.exe" : "autodetach";

function isProgram(file) {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

/**
 * The program that is configured, or beside one of the `interpreters`, or on `searchPath`.
 *
 * Never `python -m autodetach` or a relative path: either could run a file of the workspace.
 *
 * @param {{configured?: string, interpreters?: string[], searchPath?: string}} places
 * @returns {string | undefined}
 */
function locate({ configured = "", interpreters = [], searchPath = "" }) {
  // On Windows, only a virtual environment has its interpreter inside `Scripts`.
  const folders = interpreters
    .map((interpreter) => path.dirname(interpreter))
    .flatMap((folder) => [folder, path.join(folder, "Scripts")])
    .concat(searchPath.split(path.delimiter));
  const candidates = configured ? [configured] : folders.map((folder) => path.join(folder, NAME));
  return candidates.find((file) => path.isAbsolute(file) && isProgram(file));
}

module.exports = { locate };
