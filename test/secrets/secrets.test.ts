import { describe, expect, test } from "vitest";
import { openSecrets } from "./support.js";

describe("looking up", () => {
  test("asks the outside store, then MILLRACE_, then AIRFLOW_, then the store", async () => {
    const names = ["a", "b", "c", "d"];
    const secrets = await openSecrets({
      backend: {
        variable: async (key) => (key === "a" ? "outside" : undefined),
        connection: async (id) => (id === "a" ? { conn_type: "outside" } : null),
      },
      environment: {
        MILLRACE_VAR_A: "ours",
        MILLRACE_VAR_B: "ours",
        AIRFLOW_VAR_B: "theirs",
        AIRFLOW_VAR_C: "theirs",
        MILLRACE_CONN_A: "ours://",
        MILLRACE_CONN_B: "ours://",
        AIRFLOW_CONN_B: "theirs://",
        AIRFLOW_CONN_C: "theirs://",
      },
    });
    await secrets.variables.setMany(
      names.map((name) => [name, "stored"]),
      "fail",
    );
    await secrets.connections.setMany(
      names.map((name) => [name, "stored://"]),
      "fail",
    );
    for (const [index, source] of ["outside", "ours", "theirs", "stored", undefined].entries()) {
      expect((await secrets.variable(names[index] ?? "none"))?.value).toBe(source);
      expect((await secrets.connection(names[index] ?? "none"))?.connection.type).toBe(source);
    }
  });

  test("names a source that fails, and does not go on to the next", async () => {
    const backend = { variable: () => Promise.reject(new Error("sealed vault")) };
    const secrets = await openSecrets({ backend, environment: { AIRFLOW_CONN_DB: "mysql://etl:hunter2" } });
    await secrets.variables.set("key", "stale");
    await expect(secrets.variable("key")).rejects.toThrow(/outside secret store.*"key".*sealed vault/);
    await expect(secrets.connection("db")).rejects.toThrow("AIRFLOW_CONN_DB: the port must be");
  });
});

describe("what is secret", () => {
  test.each([
    ["postgres://etl:p%40ss@db/dw?sslmode=require", ["p@ss"]],
    ['{"extra": {"X-Api-Key": "k1", "Authorization": "Bearer t1", "region": "eu"}}', ["k1", "Bearer t1", "t1"]],
    ['{"extra": {"keyfile_dict": {"private_key": "k1", "client": "someone", "v": "1"}}}', ["k1", "someone"]],
    ['{"extra": {"config": {"aws_session_token": "t1"}, "url": "ftp://me:p%40ss@host"}}', ["t1", "p%40ss", "p@ss"]],
    ["https://hooks.slack.com/services/T1/B1/x1", ["services/T1/B1/x1"]],
    ['{"host": "https://hooks.slack.com/services/T1/x1"}', ["https://hooks.slack.com/services/T1/x1", "T1/x1"]],
    [
      '{"conn_type": "slackwebhook", "host": "hooks.slack.com/services", "schema": "https", "password": "T1/x1"}',
      ["T1/x1"],
    ],
  ])("in the connection %s", async (text, hidden) => {
    const { connections, connection } = await openSecrets();
    const shown = JSON.stringify(await connections.set("id", text));
    expect((await connection("id"))?.secrets).toEqual(expect.arrayContaining(hidden));
    for (const secret of hidden) expect(shown).not.toContain(secret);
    for (const plain of ["require", "eu", "1", "https", "etl"])
      expect((await connection("id"))?.secrets).not.toContain(plain);
  });

  test.each([
    ["region", "eu", "eu", []],
    ["GitHub_Token", "t1", "***", ["t1"]],
    ["settings", '{"db": {"password": "p1"}, "n": 1.10}', '{"db":{"password":"***"},"n":1.10}', ["p1"]],
    ["source", "postgres://me:p1@db", "postgres://me:***@db", ["p1"]],
  ])("in the variable %s", async (key, value, shown, secrets) => {
    const { variables, variable } = await openSecrets();
    expect((await variables.set(key, value)).value).toBe(shown);
    expect(await variable(key)).toEqual({ value, secrets });
  });

  test("a one-letter password is hidden without garbling the other fields", async () => {
    const { connections } = await openSecrets();
    expect(await connections.set("a", "kafka://admin:a@alpha/data?area=asia")).toMatchObject({
      conn_type: "kafka",
      login: "admin",
      host: "alpha",
      schema: "data",
      extra: '{"area":"asia"}',
      password: "***",
    });
  });

  test("the tables hold no value in clear", async () => {
    const { connections, variables, database } = await openSecrets();
    await connections.set("a", "ftp://hunter2:hunter2@hunter2/hunter2?hunter2=hunter2");
    await variables.set("a", "hunter2");
    for (const table of ["connections", "variables"] as const) {
      const row = await database.queries.selectFrom(table).selectAll().executeTakeFirstOrThrow();
      expect(JSON.stringify(row)).not.toContain("hunter2");
    }
  });
});

describe("editing", () => {
  test("a masked view that is saved again keeps its secrets", async () => {
    const { connections } = await openSecrets();
    const { id, ...shown } = await connections.set("a", "http://me:p1@old?token=t1&region=eu");
    await connections.update(id, { ...shown, host: "new", extra: shown.extra?.replace("eu", "us") });
    expect(await connections.get(id, { reveal: true })).toMatchObject({
      host: "new",
      password: "p1",
      extra: '{"token":"t1","region":"us"}',
    });
    await connections.update(id, { password: "p2", extra: null, login: undefined });
    expect(await connections.find(id)).toMatchObject({ login: "me", password: "p2", extra: null });
  });

  test("a hidden part of a value that was edited around it is refused, not stored as stars", async () => {
    const { variables } = await openSecrets();
    await variables.set("source", "postgres://me:p1@old");
    await expect(variables.update("source", { value: "postgres://me:***@new" })).rejects.toThrow("Type the secret");
    expect((await variables.find("source"))?.value).toBe("postgres://me:p1@old");
  });

  test("lists are searched, ordered and paged", async () => {
    const { connections } = await openSecrets();
    await connections.import("db_a=x://h:30\nDB_b=x://h:4\napi=x://h:200\nother=x://h:1", {
      format: "env",
      existing: "fail",
    });
    const page = await connections.list({ pattern: "db|api", orderBy: "port", descending: true, offset: 1, limit: 2 });
    expect(page).toMatchObject({ total: 3, entries: [{ id: "db_a" }, { id: "DB_b" }] });
    expect(await connections.list({ descending: true, limit: 1 })).toMatchObject({
      total: 4,
      entries: [{ id: "other" }],
    });
  });

  test("taken and missing names", async () => {
    const { variables } = await openSecrets();
    await variables.set("a", "1");
    expect(
      await variables.setMany(
        [
          ["a", "2"],
          ["b", "2"],
        ],
        "skip",
      ),
    ).toEqual({ created: ["b"], updated: [], skipped: ["a"] });
    await expect(variables.set("a", "3", "fail")).rejects.toMatchObject({ kind: "conflict" });
    expect((await variables.get("a")).value).toBe("1");
    await variables.delete("a");
    for (const attempt of [variables.get, variables.delete, (key: string) => variables.update(key, {})]) {
      await expect(attempt("a")).rejects.toMatchObject({ kind: "not_found" });
    }
  });
});
