import { Command } from "cmdk";
import { Globe, Keyboard, type LucideIcon, Play, Square, SunMoon, Workflow } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useNavigate, useParams } from "react-router";
import { TriggerDialog } from "../actions/trigger.js";
import { MAX_PAGE, useApi } from "../lib/api.js";
import { closeDialog, dialog } from "../lib/overlays.js";
import { dagPath, taskPath } from "../lib/paths.js";
import { toggleTheme } from "../lib/preferences.js";
import { ShortcutsDialog, ZoneDialog } from "./account.js";
import { Chooser } from "./chooser.js";
import { usePlaces } from "./places.js";

const LABEL = "Find a DAG, task, page or command";
const MAX_SHOWN = 12;

function Item(props: { icon: LucideIcon; title: string; hint?: string | null; run(): unknown }): ReactNode {
  const { icon: Icon, title, hint, run } = props;
  return (
    <Command.Item
      value={`${title} ${hint ?? ""}`}
      onSelect={() => {
        closeDialog();
        run();
      }}
    >
      <Icon /> <span className="clip">{title}</span> <span className="muted push clip">{hint}</span>
    </Command.Item>
  );
}

export function Palette(): ReactNode {
  const [text, setText] = useState("");
  const [navigate, places, { dagId: dag_id = "", runId }] = [useNavigate(), usePlaces(), useParams()];
  const listed = useApi("GET /api/millrace/dags", { query: { limit: MAX_PAGE, runs: 1 } });
  const dags = listed.data?.dags ?? [];
  const graph = useApi("GET /api/millrace/dags/{dag_id}/graph", { params: { dag_id } }, { enabled: dag_id !== "" });
  const dag_run_id = runId ?? dags.find((dag) => dag.dag_id === dag_id)?.recent_runs[0]?.dag_run_id;
  const words = text.toLowerCase().split(/\s+/);
  const few = <Thing,>(things: Thing[], name: (thing: Thing) => string): Thing[] =>
    things.filter((thing) => words.every((word) => name(thing).toLowerCase().includes(word))).slice(0, MAX_SHOWN);
  const writable = dags.filter((dag) => dag.can_write && (text !== "" || dag.dag_id === dag_id));
  // The first item to appear is the one selected, so none does before the DAGs.
  if (listed.isPending) return <Chooser label={LABEL} onSearch={setText} />;
  return (
    <Chooser label={LABEL} onSearch={setText}>
      <Command.Group heading="DAGs">
        {few(dags, (dag) => dag.dag_id).map(({ dag_id: id, timetable_description }) => (
          <Item key={id} icon={Workflow} title={id} hint={timetable_description} run={() => navigate(dagPath(id))} />
        ))}
      </Command.Group>
      {dag_run_id && text && (
        <Command.Group heading="Tasks">
          {few(graph.data?.tasks ?? [], ({ id }) => id).map(({ id }) => (
            <Item
              key={id}
              icon={Square}
              title={id}
              hint={dag_id}
              run={() => navigate(taskPath({ dag_id, dag_run_id, task_id: id }))}
            />
          ))}
        </Command.Group>
      )}
      <Command.Group heading="Pages">
        {places.map(({ title, path, icon, key }) => (
          <Item key={path} icon={icon} title={title} hint={key && `g ${key}`} run={() => navigate(path)} />
        ))}
      </Command.Group>
      <Command.Group heading="Commands">
        {few(writable, (dag) => `trigger ${dag.dag_id}`).map(({ dag_id: id }) => (
          <Item key={id} icon={Play} title={`Trigger ${id}`} run={() => dialog.set(<TriggerDialog dagId={id} />)} />
        ))}
        <Item icon={SunMoon} title="Switch theme" run={toggleTheme} />
        <Item icon={Globe} title="Change the time zone" run={() => dialog.set(<ZoneDialog />)} />
        <Item icon={Keyboard} title="Keyboard shortcuts" run={() => dialog.set(<ShortcutsDialog />)} />
      </Command.Group>
    </Chooser>
  );
}
