import { Download, Pencil, Plus, Trash2, Upload } from "lucide-react";
import type { ReactNode } from "react";
import { ConfirmEach } from "../../actions/confirm.js";
import { Button } from "../../components/button.js";
import { ActionDialog, Modal } from "../../components/dialog.js";
import { Field, SelectField, textOf } from "../../components/fields.js";
import type { BodyOf, ResultOf } from "../../lib/api.js";
import { dialog, perform } from "../../lib/overlays.js";

type Import = "POST /api/millrace/variables/import";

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

export function ExportButton({ name, read }: { name: string; read(): Promise<{ text: string }> }): ReactNode {
  async function save(): Promise<void> {
    const href = URL.createObjectURL(new Blob([(await read()).text]));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    URL.revokeObjectURL(href);
  }
  return (
    <Button icon={Download} onClick={() => perform(save())}>
      Export
    </Button>
  );
}

const EXISTING = [
  ["fail", "Import nothing"],
  ["skip", "Keep what is there"],
  ["overwrite", "Replace it"],
] as const;

interface ImportProps {
  noun: string;
  /** For a list whose import always replaces, and takes only JSON. */
  plain?: boolean;
  send(body: Required<BodyOf<Import>>): Promise<ResultOf<Import>>;
}

export function ImportButton({ noun, plain, send }: ImportProps): ReactNode {
  async function action(form: FormData): Promise<string> {
    const file = form.get("file") as File;
    const format = /\.ya?ml$/i.test(file.name) ? "yaml" : /\.env$/i.test(file.name) ? "env" : "json";
    const { created, updated, skipped } = await send({
      text: await file.text(),
      format,
      existing: textOf(form, "existing") as never,
    });
    return `Created ${created.length}, replaced ${updated.length} and kept ${skipped.length}.`;
  }
  const form = (
    <ActionDialog title={`Import ${noun}s`} confirm="Import" action={action}>
      <Field
        label="File"
        name="file"
        type="file"
        required
        hint={plain ? "JSON. One that exists is replaced." : "JSON, YAML or .env, as Airflow exports them."}
      />
      {!plain && <SelectField label="If one exists" name="existing" options={EXISTING} />}
    </ActionDialog>
  );
  return (
    <Button icon={Upload} opens={form}>
      Import
    </Button>
  );
}

export function showSecret(title: string, secret: string, remark: string): void {
  dialog.set(
    <Modal title={title}>
      <div className="dialog-body">
        <p>{remark}</p>
        <textarea aria-label={title} readOnly rows={3} value={secret} onFocus={({ target }) => target.select()} />
      </div>
    </Modal>,
  );
}
