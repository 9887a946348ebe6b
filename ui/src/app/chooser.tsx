import { Command } from "cmdk";
import type { ReactNode } from "react";
import { Modal } from "../components/dialog.js";

/** Every word must be there. The earlier the first one stands, the better. */
function rank(value: string, search: string): number {
  const places = search
    .toLowerCase()
    .split(/\s+/)
    .map((word) => value.toLowerCase().indexOf(word));
  return places.includes(-1) ? 0 : 1 / (1 + (places[0] ?? 0));
}

/** A list to pick from by typing. */
export function Chooser(props: { label: string; onSearch?(text: string): void; children?: ReactNode }): ReactNode {
  return (
    <Modal title={props.label} bare>
      <Command label={props.label} filter={rank} loop>
        <Command.Input placeholder={`${props.label}…`} onValueChange={props.onSearch} />
        <Command.List>
          <Command.Empty>{props.children ? "Nothing matches." : "Loading…"}</Command.Empty>
          {props.children}
        </Command.List>
      </Command>
    </Modal>
  );
}
