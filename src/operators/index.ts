// `millrace/operators`: plain functions to call inside a task. Whatever is slow to load is loaded on first use.
export { notify } from "./alerts/notify.js";
export { bash } from "./commands/bash.js";
export type { CommandOptions } from "./commands/run-command.js";
export { type Attachment, type Email, email } from "./email/email.js";
export { type Html, html } from "./email/html.js";
export { runSucceeded, type TriggerOptions, taskSucceeded, triggerDag, type WaitOptions } from "./other-dags.js";
export { fileExists, timeReached } from "./sensors.js";
