import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { testEngine } from "../support/engine.js";
import { tempFolder } from "../support/folders.js";
import { httpServer } from "../support/http.js";
import { smtpServer } from "../support/smtp.js";

const IMPORTS = `
  import { dag } from "millrace";
  import { bash, email, http, notify, s3 } from "millrace/operators";
  import { z } from "zod";
`;
const engineWith = (source, env = {}) => testEngine({ files: { "dag.ts": IMPORTS + source }, env });

test("scenario 37: a password passed to a command, and thrown, is in no log, error, record or alert", async () => {
  const [mail, hook] = [await smtpServer(), await httpServer()];
  const password = `hunter's "2" & <zebra>`;
  const engine = await engineWith(
    `export default dag("leaky", { defaults: { onFailure: [notify.email("ops@example.com"), notify.webhook("hook")] } }, (d) => {
      d.task("shell", async (_, { connection }) => {
        const { password } = await connection("db");
        await bash\`echo using \${password}; echo denied: \${password} >&2; exit 1\`;
      });
      d.task("thrown", async (_, { connection }) => {
        throw new Error("denied: " + (await connection("db")).password);
      });
    });`,
    {
      MILLRACE_CONN_DB: JSON.stringify({ conn_type: "generic", password }),
      MILLRACE_CONN_SMTP_DEFAULT: mail.uri,
      MILLRACE_CONN_HOOK: hook.url,
    },
  );
  const run = await engine.run("leaky");
  const callbacks = await engine.callbacks();
  expect(await run.log("shell")).toContain("using ***");
  expect(run.task("shell")).toMatchObject({
    error: { message: "bash exited with code 1:\ndenied: ***" },
    details: { recorded: [{ kind: "bash", text: "echo using ‹***›; echo denied: ‹***› >&2; exit 1" }] },
  });
  expect([mail.received.length, hook.received.length]).toEqual([2, 2]);
  for (const { text } of mail.received) expect(text).toContain("denied: ***");
  const shown = [run.instances, await run.log("shell"), await run.log("thrown"), callbacks, engine.serverLog];
  expect(JSON.stringify([shown, mail.received, hook.received])).not.toMatch(/hunter|zebra/);
});

test("scenario 38: a task that prints its whole environment shows no server key", async () => {
  const names = ["SECRET_KEY", "STORAGE_SECRET_KEY", "TOKEN", "CONN_DB", "VAR_REGION"].map(
    (name) => `MILLRACE_${name}`,
  );
  const keys = [...names, "AIRFLOW_CONN_DB", "AIRFLOW__CORE__FERNET_KEY"].map((name) => [name, `server-only-${name}`]);
  const engine = await engineWith(
    `export default dag("curious", {}, (d) => {
      d.task("shell", () => bash\`env\`);
      d.task("node", () => console.log(JSON.stringify(process.env)));
    });`,
    { ...Object.fromEntries(keys), ORDINARY: "for-everyone" },
  );
  const run = await engine.run("curious");
  for (const log of [await run.log("shell"), await run.log("node")]) {
    expect(log).toContain("for-everyone");
    expect(log).not.toContain("server-only");
  }
});

test("scenario 40: a param with quotes, a newline and a command reaches bash as text", async () => {
  const cwd = tempFolder();
  const text = `it's "two  words"\n; $(touch marker) \`touch marker\``;
  const engine = await engineWith(`
    export default dag("echo", { params: z.object({ text: z.string(), cwd: z.string() }) }, (d) => {
      d.task("write", (_, { params: { text, cwd } }) => bash({ cwd })\`printf '%s|' \${text} "\${text}" '\${text}' > out\`);
    });`);
  expect(await engine.run("echo", { params: { text, cwd } })).toMatchObject({ state: "success" });
  expect(readFileSync(join(cwd, "out"), "utf8")).toBe(`${text}|`.repeat(3));
  expect(existsSync(join(cwd, "marker"))).toBe(false);
});

test("a command's output is logged whole, and a flood of it takes no memory", async () => {
  const engine = await engineWith(`
    export default dag("loud", {}, (d) => {
      d.task("short", async () => { await bash\`printf a\`; return bash\`seq 3\`; });
      d.task("flood", async () => {
        const before = process.resourceUsage().maxRSS;
        const last = await bash\`head -c 200000000 /dev/zero | tr '\\\\0' x\`;
        return { last, grownMegabytes: (process.resourceUsage().maxRSS - before) / 1024 };
      });
    });`);
  const run = await engine.run("loud");
  expect(await run.log("short")).toContain("a\n1\n2\n3");
  const { last, grownMegabytes } = await run.value("flood");
  expect(last).toContain("over 4 MB");
  expect(grownMegabytes).toBeLessThan(120);
});

test("cancelling a run stops each operator, which its task gets to see", async () => {
  const silent = await httpServer(() => {});
  let greeted = () => {};
  const connected = new Promise((resolve) => {
    greeted = resolve;
  });
  const mail = await smtpServer({ onConnect: () => greeted() });
  const engine = await engineWith(
    `const calls = {
      bash: () => bash\`exec 3<>/dev/tcp/127.0.0.1/${silent.port}; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; sleep 600\`,
      http: () => http().get("${silent.url}"),
      s3: () => s3().get("s3://lake/a"),
      email: () => email({ to: "ana@example.com", subject: "a" }),
    };
    export default dag("stuck", {}, (d) => {
      for (const [id, call] of Object.entries(calls)) d.task(id, () => call().finally(() => console.log("stopped")));
    });`,
    { MILLRACE_CONN_SMTP_DEFAULT: mail.uri, MILLRACE_CONN_AWS_DEFAULT: `aws://id:secret@/?endpoint_url=${silent.url}` },
  );
  const started = await engine.trigger("stuck");
  await Promise.all([connected, silent.next(), silent.next(), silent.next()]);
  await engine.submit("markRun", { ...started, state: "failed" });
  const run = await engine.ended(started);
  for (const id of ["bash", "http", "s3", "email"]) {
    await expect.poll(() => run.log(id), { timeout: 20_000 }).toContain("stopped");
  }
});

test("operators leave nothing behind, so their runner serves the next task", async () => {
  const [mail, api] = [await smtpServer(), await httpServer()];
  const engine = await engineWith(
    `export default dag("tidy", {}, (d) => {
      const first = d.task("first", async () => {
        await Promise.all(Array.from({ length: 12 }, (_, index) => bash\`: \${index}\`));
        await http().get("${api.url}");
        await email({ to: "ana@example.com", subject: "a" });
        return process.pid;
      });
      d.task("second", { inputs: { first } }, ({ first }) => first === process.pid);
    });`,
    { MILLRACE_CONN_SMTP_DEFAULT: mail.uri, MILLRACE_PARALLELISM: "1" },
  );
  const run = await engine.run("tidy");
  expect(await run.log("first")).toBe("");
  expect(await run.value("second")).toBe(true);
});
