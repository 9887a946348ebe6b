import { Ban } from "lucide-react";
import type { ReactNode } from "react";
import { ConfirmEach } from "../../actions/confirm.js";
import { Button } from "../../components/button.js";
import { ActionDialog } from "../../components/dialog.js";
import { Field, optionalTextOf, textOf } from "../../components/fields.js";
import { SelectFilter } from "../../components/filters.js";
import { Page } from "../../components/page.js";
import { List } from "../../components/table.js";
import { NOTHING, Time } from "../../components/time.js";
import { useMay } from "../../lib/access.js";
import { api, type ResultOf, useApi } from "../../lib/api.js";
import { useListQuery } from "../../lib/search.js";
import { AddButton } from "./buttons.js";
import { showSecret } from "./secret.js";

const LIST = "GET /api/millrace/tokens";
const KINDS = { api: "API token", login: "Password login", session: "Browser session" };
type Token = ResultOf<typeof LIST>["tokens"][number];

function TokenDialog(): ReactNode {
  async function create(form: FormData): Promise<string> {
    const body = {
      name: textOf(form, "name"),
      username: textOf(form, "username") || undefined,
      expires_at: optionalTextOf(form, "expires"),
    };
    const { token } = await api.call("POST /api/millrace/tokens", { body });
    showSecret("The new token", token, "Copy it now: it is not shown again. Send it as a bearer token.");
    return `Made the token ${body.name}.`;
  }
  return (
    <ActionDialog title="Add an API token" confirm="Create" action={create}>
      <Field label="Name" name="name" required hint="What it is for." />
      <div className="pair">
        <Field label="Expires" name="expires" type="date" hint="In UTC. Never, if empty." />
        {useMay("admin") && <Field label="Acts as" name="username" placeholder="You" />}
      </div>
    </ActionDialog>
  );
}

function RevokeButton({ tokens }: { tokens: Token[] }): ReactNode {
  const nameOf = ({ id, name, kind, username }: Token): string => `${name ?? KINDS[kind]} of ${username} (${id})`;
  const revoke = ({ id }: Token): Promise<unknown> =>
    api.call("DELETE /api/millrace/tokens/{token_id}", { params: { token_id: id } });
  return (
    <Button
      icon={Ban}
      opens={
        <ConfirmEach
          verb="Revoke"
          noun="token"
          danger
          items={tokens}
          nameOf={nameOf}
          summary="Whatever uses it is refused from now on."
          apply={revoke}
        />
      }
    >
      Revoke
    </Button>
  );
}

export function Tokens(): ReactNode {
  const query = useListQuery<typeof LIST>(["kind"], {});
  return (
    <Page
      title="Tokens"
      about="A token can do what its user can."
      actions={<AddButton noun="token" opens={<TokenDialog />} />}
    >
      <List
        noun="token"
        query={useApi(LIST, { query }, { keep: true })}
        rows={({ tokens }) => tokens}
        keyOf={({ id }) => id}
        filters={<SelectFilter name="kind" label="Kind" all="Any kind" options={Object.entries(KINDS)} />}
        bulk={{ actions: (tokens) => <RevokeButton tokens={tokens} /> }}
        columns={[
          { title: "Name", cell: ({ name }) => (name ? <span className="strong">{name}</span> : NOTHING) },
          { title: "Kind", cell: ({ kind }) => KINDS[kind] },
          { title: "User", cell: ({ username }) => username },
          { title: "Made", minor: true, cell: ({ created_at }) => <Time value={created_at} /> },
          {
            title: "Expires",
            minor: true,
            cell: ({ expires_at }) => (expires_at ? <Time value={expires_at} relative /> : "Never"),
          },
          { title: "Actions", kind: "actions", cell: (token) => <RevokeButton tokens={[token]} /> },
        ]}
      />
    </Page>
  );
}
