import { context, dag } from "millrace";
import { database, type Http, http, sql } from "millrace/operators";
import { z } from "zod";
import { startSampleApi } from "./sample-api.js";

const db = database("user_db", { fallback: { type: "sqlite", file: new URL("../data/users.db", import.meta.url) } });

const answer = z.object({
  results: z.array(
    z.object({
      login: z.object({ uuid: z.string() }),
      name: z.object({ first: z.string(), last: z.string() }),
      email: z.string(),
      location: z.object({ country: z.string() }),
    }),
  ),
});

async function userApi(): Promise<{ client: Http; path: string }> {
  if (await context().findConnection("user_api")) return { client: http("user_api"), path: "/api/" };
  console.log('There is no connection "user_api", so a sample API on this machine answers.');
  return { client: http(), path: `${await startSampleApi()}/api/` };
}

export const userProcessing = dag(
  "user_processing",
  { description: "Fetches users from an API and stores them", schedule: "@daily", paused: true },
  (d) => {
    const created = d.task("create_table", { concurrency: 1 }, async () => {
      await db.sql`
        create table if not exists api_users (
          id varchar(36) primary key, first_name text, last_name text, email text, country text
        )`;
    });

    const available = d.sensor("wait_for_api", { after: created, every: "30s", giveUpAfter: "10m" }, async () => {
      const { client, path } = await userApi();
      return client.responds(path);
    });

    const extracted = d.task("extract_users", { after: available, retries: 2, retryDelay: "30s" }, async () => {
      const { client, path } = await userApi();
      const response = await client.get(path, { query: { results: 3 } });
      // Parsing drops the fields that are not needed, such as passwords, before the result is stored.
      return answer.parse(await response.json()).results;
    });

    const users = d.task("process_users", { inputs: { extracted } }, ({ extracted }) =>
      extracted.map(({ login, name, email, location }) => ({
        id: login.uuid,
        first_name: name.first,
        last_name: name.last,
        email: email.toLowerCase(),
        country: location.country,
      })),
    );

    d.task("store_users", { inputs: { users } }, ({ users }) => {
      console.table(users);
      const ids = users.map(({ id }) => id);
      return db.load("api_users", users, { replace: sql.in("id", ids) });
    });
  },
);
