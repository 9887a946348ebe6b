import { Check, X } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "../components/button.js";
import { ActionDialog } from "../components/dialog.js";
import { Field, textOf } from "../components/fields.js";
import { api } from "../lib/api.js";
import { taskName } from "../lib/format.js";
import type { Instance } from "../lib/shapes.js";
import { forEach } from "./each.js";

interface Question {
  subject: string;
  task_instance: Instance;
}

function AnswerDialog({ questions, answer }: { questions: Question[]; answer: "Approve" | "Reject" }): ReactNode {
  const approves = answer === "Approve";
  const items = questions.map(({ subject, task_instance: task }) => ({
    key: task.id,
    content: (
      <>
        <span>{subject}</span>
        <span className="muted push clip">
          {task.dag_id} · {taskName(task)}
        </span>
      </>
    ),
  }));
  async function action(form: FormData): Promise<string> {
    const body = { chosen_options: [answer], params_input: { note: textOf(form, "note") || undefined } };
    await forEach(questions, ({ task_instance: params }) =>
      api.call("PATCH /api/v2/dags/{dag_id}/dagRuns/{dag_run_id}/taskInstances/{task_id}/{map_index}/hitlDetails", {
        params,
        body,
      }),
    );
    return approves ? "Approved." : "Rejected.";
  }
  const summary = approves ? "The tasks that follow will run." : "The tasks that follow will be skipped.";
  return (
    <ActionDialog
      title={answer}
      confirm={answer}
      danger={!approves}
      preview={{ data: { summary, items } }}
      action={action}
    >
      <Field label="Note" name="note" placeholder="Optional" />
    </ActionDialog>
  );
}

export function ApprovalActions({ questions }: { questions: Question[] }): ReactNode {
  return (
    <>
      <Button icon={Check} tone="primary" opens={<AnswerDialog questions={questions} answer="Approve" />}>
        Approve
      </Button>
      <Button icon={X} opens={<AnswerDialog questions={questions} answer="Reject" />}>
        Reject
      </Button>
    </>
  );
}
