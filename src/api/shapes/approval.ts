import * as z from "zod";
import type { InstanceRecord, Question } from "../../model/records.js";
import type { Session } from "../../store/database.js";
import { loadGraphs } from "../../store/views/versions.js";
import { flag, iso, maybeTime, object, text, texts, time } from "../fields.js";
import { showInstances, TaskInstance } from "./instance.js";

export const [APPROVE, REJECT] = ["Approve", "Reject"] as const;
const ANSWER = /^(Approved|Rejected) by (.*)\.$/s;

export const Responder = z.object({ id: text, name: text });

export const Approval = z
  .object({
    subject: text,
    body: text.nullable(),
    options: texts,
    defaults: texts.nullable(),
    params: object,
    assigned_users: z.array(Responder),
    multiple: flag,
    created_at: time,
    response_received: flag,
    chosen_options: texts.nullable(),
    responded_by_user: Responder.nullable(),
    responded_at: maybeTime,
    task_instance: TaskInstance,
  })
  .meta({ id: "Approval" });

function showQuestion({ assignees, ...question }: Question): Partial<z.output<typeof Approval>> {
  return { ...question, assigned_users: assignees.map((name) => ({ id: name, name })) };
}

export async function showApprovals(
  session: Session,
  instances: InstanceRecord[],
): Promise<z.output<typeof Approval>[]> {
  const graph = await loadGraphs(
    session,
    instances.map(({ versionId }) => versionId),
  );
  const approvals = [];
  for (const instance of instances) {
    const [, verdict, name = ""] = ANSWER.exec(instance.reason ?? "") ?? [];
    const { question, answer } = instance.details ?? {};
    for (const shown of await showInstances(session, [instance])) {
      approvals.push({
        subject: graph(instance.versionId).tasks.get(instance.taskId)?.prompt ?? instance.taskId,
        body: null,
        options: [APPROVE, REJECT],
        defaults: null,
        params: {},
        assigned_users: [],
        multiple: false,
        created_at: shown.start_date ?? shown.run_after,
        response_received: verdict !== undefined,
        chosen_options: verdict ? [verdict === "Approved" ? APPROVE : REJECT] : null,
        responded_by_user: verdict ? { id: name, name } : null,
        responded_at: verdict ? shown.end_date : null,
        task_instance: shown,
        ...(question && showQuestion(question)),
        ...(answer && {
          response_received: true,
          chosen_options: answer.choices,
          responded_by_user: { id: answer.by, name: answer.by },
          responded_at: iso(answer.at),
        }),
      });
    }
  }
  return approvals;
}
