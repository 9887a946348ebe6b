import { asset, dag } from "millrace";

const readings = asset("example://basics/readings");

const schedules = {
  on_cron: { schedule: "30 6 * * mon-fri", timezone: "Europe/Oslo" },
  on_preset: { schedule: "@daily" },
  on_interval: { schedule: { every: "90m" } },
  on_cron_or_asset: { schedule: { cron: "0 12 * * *", or: readings } },
  // These two run as soon as they are unpaused: one once, the other for each of three past days.
  only_once: { schedule: "@once", paused: true },
  catching_up: { schedule: "@daily", start: "2026-01-01", end: "2026-01-03", catchup: true, paused: true },
} as const;

// A file may export its DAGs in an array.
export default Object.entries(schedules).map(([id, options]) =>
  dag(id, { ...options, description: "Reports the period that its run covers", tags: ["basics"] }, (d) => {
    d.task("period", (_, { run }) => `${run.interval.start.toISOString()} to ${run.interval.end.toISOString()}`);
  }),
);
