import { Pencil, Plus, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { ConfirmEach } from "../../actions/confirm.js";
import { Button } from "../../components/button.js";

export function AddButton({ noun, opens }: { noun: string; opens: ReactNode }): ReactNode {
  return (
    <Button icon={Plus} tone="primary" opens={opens}>
      Add {noun}
    </Button>
  );
}

export function EditButton({ name, opens }: { name: string; opens: ReactNode }): ReactNode {
  return <Button icon={Pencil} label={`Edit ${name}`} opens={opens} />;
}

export function DeleteButton(props: {
  noun: string;
  names: string[];
  summary: string;
  remove(name: string): Promise<unknown>;
}): ReactNode {
  const { noun, names, summary, remove } = props;
  const confirm = (
    <ConfirmEach verb="Delete" danger noun={noun} items={names} nameOf={String} summary={summary} apply={remove} />
  );
  if (names.length === 1) return <Button icon={Trash2} label={`Delete ${names[0]}`} opens={confirm} />;
  return (
    <Button icon={Trash2} opens={confirm}>
      Delete
    </Button>
  );
}
