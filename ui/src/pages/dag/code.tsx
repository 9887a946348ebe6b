import { structuredPatch } from "diff";
import { Fragment, type ReactNode, useMemo } from "react";
import { Highlighted } from "../../components/code.js";
import { Empty, Loading, Problem } from "../../components/feedback.js";
import { SelectFilter } from "../../components/filters.js";
import { MAX_PAGE, useApi } from "../../lib/api.js";
import { formatTime } from "../../lib/format.js";
import { zone } from "../../lib/preferences.js";
import { useSearch } from "../../lib/search.js";
import { useStore } from "../../lib/store.js";
import { useSelection } from "./selection.js";

const VERSION = "GET /api/millrace/dags/{dag_id}/versions/{version_number}";
const DIFF_MS = 1000;

function useFiles(version_number: number): { main?: string; files?: string[]; error: Error | null } {
  const params = { dag_id: useSelection().dagId, version_number };
  const { data, error } = useApi(`${VERSION}/files`, { params }, { fixed: true, enabled: version_number > 0 });
  return { ...data, error };
}

/** A file that the version lacks is empty. */
function useSource(version_number: number, path: string): { text?: string; error: Error | null } {
  const { files, ...listing } = useFiles(version_number);
  const has = files?.includes(path);
  const params = { dag_id: useSelection().dagId, version_number };
  const { data, error } = useApi(
    `${VERSION}/source`,
    { params, query: { path } },
    { fixed: true, enabled: has === true },
  );
  return { text: has === false ? "" : data?.content, error: listing.error ?? error };
}

const reveal = (element: HTMLElement | null): void => element?.scrollIntoView({ block: "center" });

function Source({ version, path, line }: { version: number; path: string; line: number }): ReactNode {
  const { text, error } = useSource(version, path);
  if (text === undefined) return error ? <Problem error={error} /> : <Loading />;
  const numbers = text
    .trimEnd()
    .split("\n")
    .map((_, index) => index + 1);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so it must be within the keyboard's reach
    <div className="listing" tabIndex={0}>
      {line > 0 && <mark ref={reveal} style={{ translate: `0 ${line - 1}lh` }} />}
      <pre aria-hidden="true">{numbers.join("\n")}</pre>
      <pre>
        <Highlighted text={text} language={path.replace(/.*\./, "")} />
      </pre>
    </div>
  );
}

function Difference({ from, to, path, quiet }: { from: number; to: number; path: string; quiet: boolean }): ReactNode {
  const [{ text: before, ...old }, { text: after, error }] = [useSource(from, path), useSource(to, path)];
  const patch = useMemo(
    () => structuredPatch(path, path, before ?? "", after ?? before ?? "", "", "", { context: 4, timeout: DIFF_MS }),
    [path, before, after],
  );
  if (before === undefined || after === undefined) return <Problem error={old.error ?? error} />;
  if (before === after) return quiet ? null : <Empty title={`${path} is the same in both versions`} />;
  return (
    <section className="difference" aria-label={`Changes to ${path}`}>
      <h2 className="band">{path}</h2>
      {!patch && <Empty title="The two differ too much to be compared" />}
      {patch?.hunks.map(({ newStart, lines }) => (
        <Fragment key={newStart}>
          <p className="muted">From line {newStart}</p>
          {[...lines.entries()].map(([place, text]) => {
            const Line = ({ "+": "ins", "-": "del" } as const)[text.charAt(0)] ?? "div";
            return <Line key={place}>{`${text.charAt(0)} ${text.slice(1)}`}</Line>;
          })}
        </Fragment>
      ))}
    </section>
  );
}

export function CodeView(): ReactNode {
  const [{ dagId }, [search], timeZone] = [useSelection(), useSearch(), useStore(zone)];
  const listed = useApi("GET /api/v2/dags/{dag_id}/dagVersions", {
    params: { dag_id: dagId },
    query: { order_by: ["-version_number"], limit: MAX_PAGE },
  });
  const versions = listed.data?.dag_versions ?? [];
  const latest = versions[0]?.version_number ?? 0;
  const [version, compared] = [Number(search.get("version") ?? latest), Number(search.get("compare"))];
  const { main, files = [], error } = useFiles(version);
  const paths = [...new Set([...files, ...(useFiles(compared).files ?? [])])];
  const chosen = search.get("file");
  const numbered = versions.map(
    ({ version_number: number, created_at }) =>
      [String(number), `Version ${number} · ${formatTime(created_at, timeZone)}`] as const,
  );
  if (!main) return (listed.error ?? error) ? <Problem error={listed.error ?? error} /> : <Loading />;
  const shown = chosen ? [chosen] : compared ? paths : [main];
  return (
    <>
      <div className="toolbar">
        <SelectFilter name="version" label="Version" all={`Latest: version ${latest}`} options={numbered} />
        {versions.length > 1 && (
          <SelectFilter
            name="compare"
            label="Compare with"
            all="Compare with…"
            options={numbered.filter(([number]) => number !== String(version))}
          />
        )}
        <SelectFilter
          name="file"
          label="File"
          all={compared ? "Every changed file" : main}
          options={paths.filter((path) => compared || path !== main).map((path) => [path, path])}
        />
        {compared > 0 && (
          <span className="muted">
            From version {Math.min(version, compared)} to {Math.max(version, compared)}
          </span>
        )}
      </div>
      <div className="card">
        {shown.map((path) =>
          compared ? (
            <Difference
              key={path}
              from={Math.min(version, compared)}
              to={Math.max(version, compared)}
              path={path}
              quiet={!chosen && path !== main}
            />
          ) : (
            <Source key={path} version={version} path={path} line={Number(search.get("line"))} />
          ),
        )}
      </div>
    </>
  );
}
