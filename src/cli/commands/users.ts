import { type Command, InvalidArgumentError, Option } from "@commander-js/extra-typings";
import { ROLES, type Role } from "../../model/access.js";
import { Refusal } from "../../model/errors.js";
import { randomPassword } from "../../services/access/passwords.js";
import { everyPage, withSession } from "../session.js";
import { ask, canAsk, confirm } from "../terminal/ask.js";
import { pick, printRecords } from "../terminal/records.js";
import { note, say } from "../terminal/text.js";
import { output, UsageError, wholeNumber, yes } from "../usage.js";

type Grant = { pattern: string; access: "read" | "write" };

function roleNamed(text: string): Role {
  const role = ROLES.find((known) => known === text.toLowerCase());
  if (!role) throw new InvalidArgumentError(`Choose from ${ROLES.join(", ")}.`);
  return role;
}

function addGrant(text: string, earlier: Grant[] | undefined): Grant[] {
  const [, access, pattern] = /^(read|write):(.+)$/.exec(text) ?? [];
  if (!pattern) throw new InvalidArgumentError("Expected read:<pattern> or write:<pattern>, such as write:sales_*.");
  return [...(earlier ?? []), { pattern, access: access as Grant["access"] }];
}

const role = () => new Option("-r, --role <role>", ROLES.join(", ")).argParser(roleNamed);
const grant = () =>
  new Option(
    "--grant <access:pattern>",
    "limit the user to these DAGs, such as write:sales_*; may be repeated",
  ).argParser(addGrant);
const aboutUser = (users: Command, name: string) => users.command(name).requiredOption("-u, --username <name>");
const withPassword = (users: Command, name: string) =>
  aboutUser(users, name)
    .option("-p, --password <password>", "asked for if not given")
    .addOption(new Option("--use-random-password", "make one up, and print it").conflicts("password"));

async function setPassword(
  flags: { password?: string; useRandomPassword?: boolean },
  save: (password: string) => Promise<string>,
): Promise<void> {
  let password = flags.useRandomPassword ? randomPassword() : flags.password;
  if (password === undefined) {
    if (!canAsk()) throw new UsageError("There is no terminal to ask on: pass --password or --use-random-password.");
    password = await ask("Password:", { hidden: true });
    if (password === undefined || password !== (await ask("Again:", { hidden: true })))
      throw new Refusal("invalid", "The passwords differ. Nothing was changed.");
  }
  say(`${await save(password)}${flags.useRandomPassword ? `\nPassword: ${password}` : ""}`);
}

function addTokens(users: Command): void {
  aboutUser(users, "create-token")
    .description("print a new API token, which acts as the user")
    .option("--name <name>", "what it is for", "command line")
    .option("--expires-at <date>", "never, by default")
    .action(({ username, name, expiresAt }, command) =>
      withSession(command, "stored", async ({ api }) => {
        const { id, token } = await api.call("POST /api/millrace/tokens", {
          body: { username, name, expires_at: expiresAt },
        });
        note(`Token ${id} is shown only this once.`);
        say(token);
      }),
    );

  users
    .command("list-tokens")
    .description("list API tokens and sessions")
    .option("-u, --username <name>", "only this user's")
    .addOption(output())
    .action(({ username, output }, command) =>
      withSession(command, "read", async ({ api }) =>
        printRecords(
          await everyPage(
            async (page) => (await api.call("GET /api/millrace/tokens", { query: { ...page, username } })).tokens,
          ),
          output,
        ),
      ),
    );

  users
    .command("revoke-token")
    .description("revoke a token or end a session")
    .argument("<token_id>", "", wholeNumber(0))
    .action((token_id, _, command) =>
      withSession(command, "stored", async ({ api }) => {
        await api.call("DELETE /api/millrace/tokens/{token_id}", { params: { token_id } });
        say(`Token ${token_id} revoked`);
      }),
    );
}

export function addUsers(users: Command): void {
  users
    .command("list")
    .description("list the users")
    .addOption(output())
    .action((flags, command) =>
      withSession(command, "read", async ({ api }) =>
        printRecords(
          await everyPage(async (query) => (await api.call("GET /api/millrace/users", { query })).users),
          flags.output,
        ),
      ),
    );

  withPassword(users, "create")
    .description("create a user")
    .addOption(role().makeOptionMandatory())
    .addOption(grant())
    // Airflow demands these, so its scripts pass them.
    .addOption(new Option("-e, --email <address>").hideHelp())
    .addOption(new Option("-f, --firstname <name>").hideHelp())
    .addOption(new Option("-l, --lastname <name>").hideHelp())
    .action((flags, command) =>
      withSession(command, "write", ({ api }) =>
        setPassword(flags, async (password) => {
          await api.call("POST /api/millrace/users", {
            body: { ...pick(flags, ["username", "role"]), password, grants: flags.grant },
          });
          if (flags.email || flags.firstname || flags.lastname) note("Names and email addresses are not stored.");
          return `User ${flags.username} created with the role ${flags.role}`;
        }),
      ),
    );

  aboutUser(users, "update")
    .description("change a user's role, or replace their grants")
    .addOption(role())
    .addOption(grant())
    .addOption(new Option("--all-dags", "drop the grants, so that the role applies to every DAG").conflicts("grant"))
    .action(({ username, role, grant, allDags }, command) => {
      if (!role && !grant && !allDags) throw new UsageError("Give --role, --grant or --all-dags.");
      return withSession(command, "stored", async ({ api }) => {
        await api.call("PATCH /api/millrace/users/{username}", {
          params: { username },
          body: { role, grants: allDags ? null : grant },
        });
        say(`User ${username} updated`);
      });
    });

  withPassword(users, "reset-password")
    .description("give a user a new password, which signs them out")
    .action((flags, command) =>
      withSession(command, "stored", ({ api }) =>
        setPassword(flags, async (password) => {
          await api.call("PATCH /api/millrace/users/{username}", {
            params: pick(flags, ["username"]),
            body: { password },
          });
          return `The password of ${flags.username} is changed`;
        }),
      ),
    );

  aboutUser(users, "delete")
    .description("delete a user with their tokens")
    .addOption(yes())
    .action((flags, command) =>
      withSession(command, "stored", async ({ api }) => {
        const params = pick(flags, ["username"]);
        await api.call("GET /api/millrace/users/{username}", { params });
        await confirm(`This deletes the user "${flags.username}" with their tokens.`, flags);
        await api.call("DELETE /api/millrace/users/{username}", { params });
        say(`User ${flags.username} deleted`);
      }),
    );

  users
    .command("link")
    .description("print a link that signs a user in once, within 15 minutes")
    .option("-u, --username <name>", "whom", "admin")
    .action((params, command) =>
      withSession(command, "stored", async ({ api }) =>
        say((await api.call("POST /api/millrace/users/{username}/link", { params })).url),
      ),
    );

  addTokens(users);
}
