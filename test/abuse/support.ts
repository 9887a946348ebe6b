import { onTestFinished } from "vitest";
import { Project } from "../faults/standalone-project.js";

/** It is removed, with its servers, when the test ends. */
export function abusedProject(files: Record<string, string>, env?: Record<string, string>): Project {
  const project = new Project(files, env);
  onTestFinished(() => project.remove());
  return project;
}

/** A DAG file. Its tasks can call `waitFor(file)`, and `note(file, line)`. */
export const dagFile = (body: string): string => `
import { spawn } from "node:child_process";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { asset, dag, each } from "millrace";

const note = (file, line) => fs.appendFileSync(file, line + "\\n");
const waitFor = async (file) => {
  while (!fs.existsSync(file)) await sleep(20);
};
${body}`;
