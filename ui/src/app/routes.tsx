import type { ComponentType, ReactNode } from "react";
import { createBrowserRouter, Link, type RouteObject, useRouteError } from "react-router";
import { Empty } from "../components/feedback.js";
import { Page } from "../components/page.js";
import { BASE_PATH } from "../lib/paths.js";
import { Shell } from "./shell.js";

/** Each page's code is fetched when it is first visited. */
const page = <Module,>(
  path: string,
  load: () => Promise<Module>,
  pick: (module: Module) => ComponentType,
): RouteObject => ({
  path,
  lazy: async () => ({ Component: pick(await load()) }),
});

function NotFound(): ReactNode {
  return (
    <Page title="Not found">
      <Empty title="There is no page at this address">
        <Link to="/">Go to Home</Link>
      </Empty>
    </Page>
  );
}

function Crashed(): ReactNode {
  return (
    <Empty title="This page could not be shown">
      <p>{String(useRouteError())}</p>
      <button type="button" className="button" onClick={() => location.reload()}>
        Reload
      </button>
    </Empty>
  );
}

const RUN = "runs/:runId";
const WORKSPACES = ["", RUN, `${RUN}/tasks/:taskId`, `${RUN}/tasks/:taskId/mapped/:mapIndex`];

const dagPages = [
  ...WORKSPACES.map((path) =>
    page(
      path,
      () => import("../pages/dag/workspace.js"),
      (it) => it.Workspace,
    ),
  ),
  page(
    "runs",
    () => import("../pages/lists/runs.js"),
    (it) => it.RunList,
  ),
  page(
    "tasks",
    () => import("../pages/dag/tasks.js"),
    (it) => it.Tasks,
  ),
  page(
    "tasks/:taskId",
    () => import("../pages/dag/durations.js"),
    (it) => it.Durations,
  ),
  page(
    "durations",
    () => import("../pages/dag/durations.js"),
    (it) => it.Durations,
  ),
  page(
    "calendar",
    () => import("../pages/dag/calendar.js"),
    (it) => it.Calendar,
  ),
  page(
    "code",
    () => import("../pages/dag/code.js"),
    (it) => it.CodeView,
  ),
  page(
    "backfills",
    () => import("../pages/lists/backfills.js"),
    (it) => it.BackfillList,
  ),
  page(
    "events",
    () => import("../pages/lists/audit.js"),
    (it) => it.AuditList,
  ),
  page(
    "details",
    () => import("../pages/dag/details.js"),
    (it) => it.Details,
  ),
];

const pages = [
  page(
    "",
    () => import("../pages/home/home.js"),
    (it) => it.Home,
  ),
  page(
    "dags",
    () => import("../pages/lists/dags.js"),
    (it) => it.Dags,
  ),
  {
    ...page(
      "dags/:dagId",
      () => import("../pages/dag/dag.js"),
      (it) => it.DagPage,
    ),
    children: dagPages,
  },
  page(
    "dag_runs",
    () => import("../pages/lists/runs.js"),
    (it) => it.Runs,
  ),
  page(
    "task_instances",
    () => import("../pages/lists/instances.js"),
    (it) => it.Instances,
  ),
  page(
    "approvals",
    () => import("../pages/lists/approvals.js"),
    (it) => it.Approvals,
  ),
  page(
    "backfills",
    () => import("../pages/lists/backfills.js"),
    (it) => it.Backfills,
  ),
  page(
    "import_errors",
    () => import("../pages/lists/import-errors.js"),
    (it) => it.ImportErrors,
  ),
  page(
    "events",
    () => import("../pages/lists/audit.js"),
    (it) => it.Audit,
  ),
  page(
    "xcoms",
    () => import("../pages/lists/xcoms.js"),
    (it) => it.Xcoms,
  ),
  page(
    "assets",
    () => import("../pages/assets/assets.js"),
    (it) => it.Assets,
  ),
  page(
    "assets/:assetId",
    () => import("../pages/assets/asset.js"),
    (it) => it.AssetPage,
  ),
  page(
    "variables",
    () => import("../pages/admin/variables.js"),
    (it) => it.Variables,
  ),
  page(
    "connections",
    () => import("../pages/admin/connections.js"),
    (it) => it.Connections,
  ),
  page(
    "pools",
    () => import("../pages/admin/pools.js"),
    (it) => it.Pools,
  ),
  page(
    "users",
    () => import("../pages/admin/users.js"),
    (it) => it.Users,
  ),
  page(
    "tokens",
    () => import("../pages/admin/tokens.js"),
    (it) => it.Tokens,
  ),
  page(
    "system",
    () => import("../pages/admin/system.js"),
    (it) => it.System,
  ),
  { path: "*", Component: NotFound },
] as RouteObject[];

const guarded = { ErrorBoundary: Crashed, HydrateFallback: () => null };

export const router = createBrowserRouter(
  [
    {
      ...page(
        "login",
        () => import("./sign-in.js"),
        (it) => it.SignIn,
      ),
      ...guarded,
    },
    { Component: Shell, ...guarded, children: [{ ErrorBoundary: Crashed, children: pages }] },
  ],
  { basename: BASE_PATH || "/" },
);
