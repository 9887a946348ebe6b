export const MARKUP = `<img src=x onerror="document.title='pwned'"><b id=injected>bold</b>`;
export const PASSWORD = "correct-horse-battery";

export const nightly = (load: string) => `import { dag } from "millrace";
export const nightly = dag("nightly", { schedule: "0 2 1 1 *", tags: ["finance"] }, (d) => {
  const rows = d.task("extract", () => 3);
  const loaded = d.task("load", { inputs: { rows } }, ({ rows }) => {
    console.log("loading " + rows + " rows");
    ${load}
  });
  d.task("report", { after: loaded });
});`;

export const DAGS = {
  "nightly.ts": nightly(`throw new Error("The warehouse is full");`),
  "broken.ts": `import { dag } from "millrace";\nexport const broken = dag("broken", { shedule: "@daily" }, () => {});`,
  "others.ts": `
    import { existsSync } from "node:fs";
    import { writeFile } from "node:fs/promises";
    import { setTimeout as sleep } from "node:timers/promises";
    import { asset, dag } from "millrace";
    import { bash } from "millrace/operators";
    import { z } from "zod";
    const params = z.object({
      region: z.enum(["eu", "us"]).default("eu"),
      limit: z.int().min(1).default(10),
      days: z.int().nullable().default(7),
      dry: z.boolean().default(false),
      tables: z.array(z.string()).default([]),
      who: z.string().min(2),
    });
    export const ingest = dag("ingest.v2", { params }, (d) => void d.task("echo", (_, { params }) => params));
    export const daily = dag("daily", { schedule: "@daily", paused: true }, (d) => void d.task("tick"));
    export const reviewed = dag("reviewed", { schedule: "0 0 1,2 3 *" }, (d) => void d.approval("review", { prompt: "Good?" }));
    export const release = dag("release", {}, (d) => {
      d.task("ship", { after: d.approval("sign_off", { prompt: "Ship it?" }) });
    });
    export const tables = dag("tables", {}, (d) => {
      const each = d.groupEach("table", { over: ["a", "b", "c"] }, (g, table) => {
        const dumped = g.task("dump", { inputs: { table } }, ({ table }) => table);
        return g.task("load", { inputs: { dumped } }, ({ dumped }) => dumped);
      });
      d.task("total", { inputs: { all: each.output } }, ({ all }) => all.length);
    });
    export const values = dag("values", {}, (d) => {
      d.task("odd", () => ({ ratio: NaN, big: 2n ** 70n, at: new Date(Date.UTC(2020, 1, 29)) }));
      d.task("leak", async (_, { connection }) => {
        const { password } = await connection("warehouse");
        await bash\`echo connecting with \${password}\`;
        throw new Error("Refused " + password);
      });
      d.task("save", async (_, { saveFile }) => {
        await saveFile("rows.csv", (path) => writeFile(path, '\\ufeffcity;note\\r\\nOslo;"a;b"\\r\\n\\r\\nRome;<b id=injected>x</b>\\r\\n'));
        await saveFile("dot.svg", (path) => writeFile(path, '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>'));
        const script = "try { parent.document.title; document.write('free') } catch { document.write('confined') }";
        await saveFile("page.html", (path) => writeFile(path, "<body><script>" + script + "</script>"));
      });
    });
    export const markup = dag("markup", { tags: ["<b id=injected>"] }, (d) => {
      d.task("post", { produces: [asset("<b id=injected>")] });
      const said = d.task("say", (_, { params }) => params.text ?? ${JSON.stringify(MARKUP)});
      d.task("shout", { inputs: { said } }, async ({ said }, { xcom, record }) => {
        console.log(said);
        record("sql", said);
        await xcom.push(said, said);
        throw new Error(said);
      });
    });
    export const slow = dag("slow", { params: z.object({ flag: z.string() }) }, (d) => {
      const work = d.task("work", async (_, { params, progress }) => {
        console.log("first line");
        progress(1, 4);
        while (!existsSync(params.flag)) await sleep(20);
        console.log("second line");
        await sleep(600_000);
      });
      d.task("after", { after: work });
    });
    const orders = asset("file:///orders");
    export const producer = dag("producer", {}, (d) => void d.task("make", { produces: [orders] }, () => 1));
    export const consumer = dag("consumer", { schedule: orders }, (d) => void d.task("use"));`,
};
