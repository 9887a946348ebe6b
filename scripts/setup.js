// Lets `npm start` and `npm test` work on a fresh clone. It is plain JavaScript, since nothing is installed yet.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

// Installing ends with a build. What both print goes to stderr, to keep stdout for the command that follows.
const outdated = changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json");
execSync(outdated ? "npm install --include=dev --no-audit --no-fund" : "npm run --silent build", {
  stdio: ["ignore", 2, 2],
});
