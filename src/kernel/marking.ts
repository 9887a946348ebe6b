// What people decide in a task's or run's place.
import type { CommandInput } from "../model/commands.js";
import { Refusal } from "../model/errors.js";
import type { FinalState } from "../model/records.js";
import { reset, resetWith } from "./clearing.js";
import type { Instance, Run } from "./entities.js";
import { cancel } from "./instances.js";
import { choicesOf } from "./questions.js";
import { cancellation, outcomeOf, reopen, stopRun } from "./runs.js";
import { select } from "./selection.js";
import type { State } from "./state.js";
import { end, resume, settleTry } from "./tries.js";

function mark(state: State, instance: Instance, as: FinalState, user: string | undefined): void {
  const reason = `Marked ${as} by ${user ?? "hand"}.`;
  cancel(state, instance.attempt, reason);
  instance.record.marked = true;
  end(state, instance, as, reason);
}

function restate(state: State, run: Run): void {
  if (run.live) state.stirredRuns.add(run);
  else run.record.state = outcomeOf(run);
  state.changes.runs.add(run.record);
}

export function planMarks(run: Run, request: CommandInput<"markTasks">): Instance[] {
  return select(run, run.graph, request).filter(({ record }) => record.state !== request.state);
}

/** Unless they are marked failed, the tasks that their failure held back get their turn. */
export function markTasks(state: State, run: Run, request: CommandInput<"markTasks">, instances: Instance[]): void {
  if (instances.length === 0) return;
  for (const instance of instances) mark(state, instance, request.state, request.user);
  if (request.state === "failed") {
    if (run.record.verdict === "success") run.record.verdict = null;
    restate(state, run);
    return;
  }
  const downstream = select(run, run.graph, { tasks: instances.map(({ record }) => record), downstream: true });
  const heldBack = downstream.filter(({ record }) => record.state === "upstream_failed");
  const again = resetWith(run, heldBack).filter(({ record }) => !record.marked);
  for (const instance of again) reset(state, instance);
  Object.assign(run.record, { verdict: null, error: null });
  if (again.length > 0 || run.live) reopen(state, run);
  else restate(state, run);
}

export function markRun(state: State, run: Run, as: "success" | "failed", user: string | undefined): void {
  if (as === "failed" && run.live) {
    stopRun(state, run, cancellation(user));
    return;
  }
  if (as === "success") {
    const spareTeardowns = run.record.state === "running" && !run.needsParams;
    cancel(state, run.parsingParams, "The run was marked successful.");
    for (const instance of run.instances) {
      const fine = instance.record.state === "success" || instance.record.state === "skipped";
      if (!fine && !(spareTeardowns && instance.task.spec.role === "teardown")) mark(state, instance, as, user);
    }
    run.record.error = null;
  }
  run.record.verdict = as;
  restate(state, run);
}

export function respond(state: State, instance: Instance, answer: CommandInput<"respond">): void {
  const { record, task } = instance;
  if (record.state !== "awaiting_input") {
    throw new Refusal("conflict", `"${record.taskId}" is not awaiting an answer: its state is ${record.state}.`);
  }
  const { approved, user: by, note = "" } = answer;
  if (task.spec.kind === "code") {
    const question = record.details?.question;
    const given = question && { by, at: state.now, choices: choicesOf(question, answer, state.options.trial) };
    if (given) record.details = { ...record.details, answer: given };
    resume(state, instance, JSON.stringify({ approved, by, note, ...given, inputs: answer.inputs }));
    return;
  }
  const following = approved ? [] : select(task.run, task.run.graph, { tasks: [record], downstream: true });
  const skipped = following.filter((other) => other.task !== task && other.task.spec.role !== "teardown");
  const skips = [...new Set(skipped.map((other) => other.record.taskId))];
  settleTry(state, instance, {
    kind: "success",
    value: { encoding: "json", text: JSON.stringify({ by, note }) },
    skips,
    // What was rejected must not start the DAGs that consume it.
    events: approved ? undefined : [],
  });
  record.reason = `${approved ? "Approved" : "Rejected"} by ${by}.`;
  record.details = { answer: { by, at: state.now, choices: [approved ? "Approve" : "Reject"] } };
}
