import type { ReactNode } from "react";
import { FailureView } from "../../components/failure.js";
import { Empty, Loaded } from "../../components/feedback.js";
import { Issue } from "../../components/issue.js";
import { Page } from "../../components/page.js";
import { Time } from "../../components/time.js";
import { MAX_PAGE, useApi } from "../../lib/api.js";
import type { Attention } from "../../lib/shapes.js";

type ImportError = Attention["import_errors"]["import_errors"][number];

export function ImportErrorIssue({ error, brief }: { error: ImportError; brief?: boolean }): ReactNode {
  const { filename, file, line, message, frames, timestamp } = error;
  return (
    <Issue
      state="failed"
      label="Import error"
      title={<span>{filename}</span>}
      about={
        <>
          {!frames.some(({ own }) => own) && <span>{line ? `${file}:${line}` : file}</span>}{" "}
          <Time value={timestamp} relative />
        </>
      }
    >
      <FailureView error={{ name: "", message, frames }} brief={brief} />
    </Issue>
  );
}

export function ImportErrors(): ReactNode {
  const query = useApi("GET /api/v2/importErrors", { query: { limit: MAX_PAGE } });
  return (
    <Page title="Import errors" about="A file that does not load keeps its last good version scheduled.">
      <div className="card">
        <Loaded query={query}>
          {({ import_errors }) =>
            import_errors.length === 0 ? (
              <Empty title="Every file loads" />
            ) : (
              import_errors.map((error) => <ImportErrorIssue key={error.filename} error={error} />)
            )
          }
        </Loaded>
      </div>
    </Page>
  );
}
