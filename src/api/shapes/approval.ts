import * as z from "zod";
import type { InstanceRecord, Question } from "../../model/records.js";
import type { Session } from "../../store/database.js";
import { loadGraphs } from "../../store/views/versions.js";
import { flag, maybeIso, maybeTime, object, text, texts, time } from "../fields.js";
import { instanceId, showInstances, TaskInstance } from "./instance.js";

export const [APPROVE, REJECT] = ["Approve", "Reject"] as const;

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

const APPROVE_OR_REJECT: Omit<Question, "subject"> = {
  body: null,
  options: [APPROVE, REJECT],
  defaults: null,
  multiple: false,
  params: {},
  assignees: [],
};

export const responder = (name: string): z.output<typeof Responder> => ({ id: name, name });

export async function showApprovals(
  session: Session,
  instances: InstanceRecord[],
): Promise<z.output<typeof Approval>[]> {
  const graph = await loadGraphs(
    session,
    instances.map(({ versionId }) => versionId),
  );
  const shown = new Map((await showInstances(session, instances)).map((instance) => [instance.id, instance]));
  return instances.flatMap((instance) => {
    const task_instance = shown.get(instanceId(instance));
    if (!task_instance) return [];
    const subject = graph(instance.versionId).tasks.get(instance.taskId)?.prompt ?? instance.taskId;
    const { assignees, ...question } = instance.details?.question ?? { ...APPROVE_OR_REJECT, subject };
    const answer = instance.details?.answer;
    return {
      ...question,
      assigned_users: assignees.map(responder),
      created_at: task_instance.start_date ?? task_instance.run_after,
      response_received: answer !== undefined,
      chosen_options: answer?.choices ?? null,
      responded_by_user: answer ? responder(answer.by) : null,
      responded_at: maybeIso(answer?.at),
      task_instance,
    };
  });
}
