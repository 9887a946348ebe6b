import { useMutation } from "@tanstack/react-query";
import { PlugZap } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "../../components/button.js";
import { ActionDialog } from "../../components/dialog.js";
import { Field, optionalTextOf, TextField, textOf } from "../../components/fields.js";
import { SearchFilter } from "../../components/filters.js";
import { Page } from "../../components/page.js";
import { List } from "../../components/table.js";
import { useMay } from "../../lib/access.js";
import { api, type BodyOf, type ResultOf, useApi } from "../../lib/api.js";
import { perform, toast } from "../../lib/overlays.js";
import { useListQuery } from "../../lib/search.js";
import { AddButton, DeleteButton, EditButton } from "./buttons.js";
import { ExportButton, ImportButton } from "./transfer.js";

const LIST = "GET /api/v2/connections";
const TYPES = ["postgres", "mysql", "sqlite", "duckdb", "http", "smtp", "aws", "spark", "generic"];
type Connection = ResultOf<typeof LIST>["connections"][number];
type Body = BodyOf<"POST /api/v2/connections">;

function bodyOf(form: FormData): Body {
  const texts = ["description", "host", "login", "schema", "password", "extra"].map((name) => [
    name,
    optionalTextOf(form, name),
  ]);
  const port = optionalTextOf(form, "port");
  return {
    ...Object.fromEntries(texts),
    connection_id: textOf(form, "id"),
    conn_type: textOf(form, "type"),
    port: port && Number(port),
  };
}

async function test(body: Body): Promise<{ text: string; failed: boolean }> {
  const { status, message } = await api.call("POST /api/v2/connections/test", { body });
  return { text: message, failed: !status };
}

function ConnectionDialog({ connection }: { connection?: Connection }): ReactNode {
  const trial = useMutation({ mutationFn: test });
  async function save(form: FormData): Promise<string> {
    const body = bodyOf(form);
    await (connection
      ? api.call("PATCH /api/v2/connections/{connection_id}", { params: connection, body })
      : api.call("POST /api/v2/connections", { body }));
    return `Saved ${body.connection_id}.`;
  }
  const tester = (
    <Button
      icon={PlugZap}
      data-first
      disabled={trial.isPending}
      onClick={({ currentTarget: { form } }) => form?.reportValidity() && trial.mutate(bodyOf(new FormData(form)))}
    >
      Test
    </Button>
  );
  const outcome = trial.error ? { text: trial.error.message, failed: true } : trial.data;
  return (
    <ActionDialog
      title={connection ? `Edit ${connection.connection_id}` : "Add a connection"}
      confirm="Save"
      action={save}
      extra={tester}
    >
      <div className="pair">
        <Field label="Id" name="id" required readOnly={Boolean(connection)} defaultValue={connection?.connection_id} />
        <Field label="Type" name="type" required list="connection-types" defaultValue={connection?.conn_type} />
        <Field label="Host" name="host" defaultValue={connection?.host ?? ""} />
        <Field label="Port" name="port" type="number" min={0} max={65535} defaultValue={connection?.port ?? ""} />
        <Field label="Login" name="login" defaultValue={connection?.login ?? ""} />
        <Field
          label="Password"
          name="password"
          type="password"
          autoComplete="new-password"
          defaultValue={connection?.password ?? ""}
        />
        <Field label="Database or schema" name="schema" defaultValue={connection?.schema ?? ""} />
        <Field label="Description" name="description" defaultValue={connection?.description ?? ""} />
      </div>
      <TextField
        label="Extra"
        name="extra"
        defaultValue={connection?.extra ?? ""}
        hint="A JSON object. A secret that is left as *** keeps its value."
      />
      <datalist id="connection-types">
        {TYPES.map((type) => (
          <option key={type} value={type} />
        ))}
      </datalist>
      {outcome && (
        <output className="notice" data-state={outcome.failed ? "failed" : "success"}>
          {outcome.text}
        </output>
      )}
    </ActionDialog>
  );
}

const deleting = (connections: Connection[]): ReactNode => (
  <DeleteButton
    noun="connection"
    names={connections.map(({ connection_id }) => connection_id)}
    summary="Tasks that use it will fail."
    remove={(connection_id) => api.call("DELETE /api/v2/connections/{connection_id}", { params: { connection_id } })}
  />
);

function RowActions({ connection }: { connection: Connection }): ReactNode {
  const { unreadable: _, ...body } = connection;
  return (
    <>
      <Button icon={PlugZap} label={`Test ${body.connection_id}`} onClick={() => perform(test(body).then(toast.set))} />
      <EditButton name={body.connection_id} opens={<ConnectionDialog connection={connection} />} />
      {deleting([connection])}
    </>
  );
}

export function Connections(): ReactNode {
  const [isAdmin, mayOperate] = [useMay("admin"), useMay("operate")];
  const query = useListQuery<typeof LIST>(["connection_id_pattern"], {});
  const actions = mayOperate && (
    <>
      <ImportButton noun="connection" send={(body) => api.call("POST /api/millrace/connections/import", { body })} />
      {isAdmin && (
        <ExportButton
          name="connections.json"
          read={() => api.call("POST /api/millrace/connections/export", { body: { format: "json" } })}
        />
      )}
      <AddButton noun="connection" opens={<ConnectionDialog />} />
    </>
  );
  return (
    <Page title="Connections" about="Encrypted at rest. Secrets are masked." actions={actions}>
      <List
        noun="connection"
        query={useApi(LIST, { query }, { keep: true })}
        rows={({ connections }) => connections}
        keyOf={({ connection_id }) => connection_id}
        filters={<SearchFilter name="connection_id_pattern" label="Search connections" />}
        hint="A connection holds the address and credentials of a database, API or mail server."
        bulk={{ actions: deleting }}
        columns={[
          {
            title: "Id",
            sort: "connection_id",
            cell: ({ connection_id }) => <span className="strong">{connection_id}</span>,
          },
          { title: "Type", sort: "conn_type", cell: ({ conn_type }) => <span className="tag">{conn_type}</span> },
          {
            title: "Address",
            sort: "host",
            minor: true,
            cell: ({ host, port }) => <code>{[host, port].filter(Boolean).join(":")}</code>,
          },
          { title: "Login", minor: true, cell: ({ login }) => login },
          {
            title: "Description",
            kind: "fill",
            minor: true,
            cell: ({ description, unreadable }) => unreadable ?? description,
          },
          { title: "Actions", kind: "actions", cell: (connection) => <RowActions connection={connection} /> },
        ]}
      />
    </Page>
  );
}
