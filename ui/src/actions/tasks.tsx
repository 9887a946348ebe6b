// Clearing and marking. The preview is the same request as the action, as a dry run.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Eraser, Flag } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button } from "../components/button.js";
import { ActionDialog, type Preview } from "../components/dialog.js";
import { Check, Segments } from "../components/fields.js";
import { Glyph, StateLabel } from "../components/state.js";
import { api } from "../lib/api.js";
import { plural, taskName } from "../lib/format.js";
import { runPath } from "../lib/paths.js";
import type { Instance, RunRef, TaskRef } from "../lib/shapes.js";
import { forEach } from "./each.js";

type Answer = Promise<{ task_instances: Instance[] }>;

const RELATIVES = {
  include_downstream: "Downstream",
  include_upstream: "Upstream",
  include_past: "Past runs",
  include_future: "Future runs",
};

function Checks<Name extends string>(props: {
  labels: Record<Name, string>;
  value: Partial<Record<NoInfer<Name>, boolean>>;
  onChange(value: Partial<Record<Name, boolean>>): void;
}): ReactNode {
  return (
    <div className="row">
      {(Object.keys(props.labels) as Name[]).map((name) => (
        <Check
          key={name}
          label={props.labels[name]}
          checked={props.value[name] ?? false}
          onChange={({ target }) => props.onChange({ ...props.value, [name]: target.checked })}
        />
      ))}
    </div>
  );
}

interface ChangeProps<Target> {
  title: string;
  confirm: string;
  /** As in "will be cleared". */
  outcome: string;
  targets: Target[];
  /** All else that `send` depends on. */
  options: object;
  send(target: Target, dryRun: boolean): Answer;
  children: ReactNode;
}

function ChangeDialog<Target>({ outcome, targets, options, send, ...dialog }: ChangeProps<Target>): ReactNode {
  async function look(): Promise<Preview> {
    const answers = await Promise.all(targets.map((target) => send(target, true)));
    const instances = [
      ...new Map(answers.flatMap(({ task_instances }) => task_instances.map((one) => [one.id, one]))).values(),
    ];
    const items = instances.map((instance) => ({
      key: instance.id,
      content: (
        <>
          <Glyph state={instance.state} /> <span>{taskName(instance)}</span>{" "}
          <span className="muted push clip">{instance.dag_run_id}</span>
        </>
      ),
    }));
    return {
      items,
      summary: `${items.length > 0 ? plural(items.length, "task instance") : "Nothing"} will be ${outcome}.`,
    };
  }
  const preview = useQuery({
    queryKey: [outcome, options],
    queryFn: look,
    placeholderData: keepPreviousData,
    gcTime: 0,
    structuralSharing: false,
  });
  async function action(): Promise<string> {
    const changed = new Set<string>();
    await forEach(targets, async (target) => {
      for (const { id } of (await send(target, false)).task_instances) changed.add(id);
    });
    return `${plural(changed.size, "task instance")} ${outcome}.`;
  }
  return <ActionDialog {...dialog} preview={preview} action={action} />;
}

const nameOf = (targets: (RunRef | TaskRef)[], noun: string): string =>
  targets.length === 1 && targets[0] && "task_id" in targets[0] ? taskName(targets[0]) : plural(targets.length, noun);

/** Clears whole runs, or tasks of theirs. */
export function ClearDialog({
  targets,
  onlyFailed = false,
}: {
  targets: (RunRef | TaskRef)[];
  onlyFailed?: boolean;
}): ReactNode {
  const ofTasks = targets.some((target) => "task_id" in target);
  const [relatives, setRelatives] = useState<Partial<Record<keyof typeof RELATIVES, boolean>>>({
    include_downstream: ofTasks,
  });
  const [choices, setChoices] = useState<{ only_failed?: boolean; original?: boolean }>({ only_failed: onlyFailed });
  function send(ofRun: (RunRef | TaskRef)[], dry_run: boolean): Answer {
    const { dag_id, dag_run_id } = ofRun[0] as RunRef;
    const task_ids = ofTasks
      ? (ofRun as TaskRef[]).map(({ task_id, map_index = -1 }): string | [string, number] =>
          map_index < 0 ? task_id : [task_id, map_index],
        )
      : undefined;
    const body = {
      ...relatives,
      dag_run_id,
      task_ids,
      dry_run,
      only_failed: choices.only_failed,
      run_on_latest_version: !choices.original,
    };
    return api.call("POST /api/v2/dags/{dag_id}/clearTaskInstances", { params: { dag_id }, body });
  }
  return (
    <ChangeDialog
      title={`Clear ${nameOf(targets, ofTasks ? "task instance" : "run")}`}
      confirm="Clear"
      outcome="cleared"
      targets={[...Map.groupBy(targets, runPath).values()]}
      options={[relatives, choices]}
      send={send}
    >
      <p className="muted">A cleared task runs again. Its earlier tries and their logs are kept.</p>
      {ofTasks && <Checks labels={RELATIVES} value={relatives} onChange={setRelatives} />}
      <Checks
        labels={{ only_failed: "Only failed tasks", original: "Use the run's original code" }}
        value={choices}
        onChange={setChoices}
      />
    </ChangeDialog>
  );
}

const MARKS = ["success", "failed", "skipped"] as const;
const TASK = "/api/v2/dags/{dag_id}/dagRuns/{dag_run_id}/taskInstances/{task_id}";

function MarkDialog({ targets }: { targets: TaskRef[] }): ReactNode {
  const [state, setState] = useState<(typeof MARKS)[number]>("success");
  const [relatives, setRelatives] = useState({});
  function send({ map_index, ...params }: TaskRef, dryRun: boolean): Answer {
    const input = { params, query: { map_index }, body: { new_state: state, ...relatives } };
    return dryRun ? api.call(`PATCH ${TASK}/dry_run`, input) : api.call(`PATCH ${TASK}`, input);
  }
  return (
    <ChangeDialog
      title={`Mark ${nameOf(targets, "task instance")}`}
      confirm={`Mark ${state}`}
      outcome={`marked ${state}`}
      targets={targets}
      options={relatives}
      send={send}
    >
      <Segments
        label="New state"
        options={MARKS.map((mark) => [mark, <StateLabel key={mark} state={mark} />] as const)}
        value={state}
        onChange={setState}
      />
      <Checks labels={RELATIVES} value={relatives} onChange={setRelatives} />
      {state !== "failed" && <p className="muted">Tasks that its failure held back will run.</p>}
    </ChangeDialog>
  );
}

export function TaskActions({ tasks }: { tasks: TaskRef[] }): ReactNode {
  return (
    <>
      <Button icon={Eraser} opens={<ClearDialog targets={tasks} />}>
        Clear
      </Button>
      <Button icon={Flag} opens={<MarkDialog targets={tasks} />}>
        Mark
      </Button>
    </>
  );
}
