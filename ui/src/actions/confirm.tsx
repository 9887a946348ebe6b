import type { ReactNode } from "react";
import { ActionDialog } from "../components/dialog.js";
import { plural } from "../lib/format.js";
import { forEach } from "./each.js";

const DONE = { Cancel: "Cancelled", Delete: "Deleted", Pause: "Paused", Unpause: "Unpaused", Revoke: "Revoked" };

interface Props<Item> {
  verb: keyof typeof DONE;
  noun: string;
  /** What will follow. */
  summary: string;
  danger?: boolean;
  items: Item[];
  nameOf(item: Item): string;
  apply(item: Item): Promise<unknown>;
}

/** Lists the things, then does the same to each. */
export function ConfirmEach<Item>({ verb, noun, summary, danger, items, nameOf, apply }: Props<Item>): ReactNode {
  const what = plural(items.length, noun);
  const data = { summary, items: items.map((item) => ({ key: nameOf(item), content: nameOf(item) })) };
  async function action(): Promise<string> {
    await forEach(items, apply);
    return `${DONE[verb]} ${what}.`;
  }
  const confirm = verb === "Cancel" ? `Cancel ${what}` : verb;
  return (
    <ActionDialog title={`${verb} ${what}`} confirm={confirm} danger={danger} preview={{ data }} action={action} />
  );
}
