import { Star } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "../components/button.js";
import { api } from "../lib/api.js";
import { perform } from "../lib/overlays.js";
import { starred } from "../lib/preferences.js";
import type { Dag } from "../lib/shapes.js";
import { useStore } from "../lib/store.js";

export const setPaused = (dag_id: string, is_paused: boolean): Promise<unknown> =>
  api.call("PATCH /api/v2/dags/{dag_id}", { params: { dag_id }, body: { is_paused } });

export function PauseSwitch({ dag }: { dag: Pick<Dag, "dag_id" | "is_paused" | "can_write"> }): ReactNode {
  const { dag_id, is_paused, can_write } = dag;
  if (!can_write) return null;
  return (
    <button
      type="button"
      role="switch"
      className="switch"
      aria-checked={!is_paused}
      aria-label={`${dag_id} is active`}
      title={is_paused ? "Unpause" : "Pause"}
      onClick={() => perform(setPaused(dag_id, !is_paused))}
    />
  );
}

export function StarButton({ dagId }: { dagId: string }): ReactNode {
  const ids = useStore(starred);
  const on = ids.includes(dagId);
  return (
    <Button
      icon={Star}
      label={`Star ${dagId}`}
      data-star
      aria-pressed={on}
      onClick={() => starred.set(on ? ids.filter((id) => id !== dagId) : [...ids, dagId])}
    />
  );
}
