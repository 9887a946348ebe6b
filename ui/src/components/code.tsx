import highlighter from "highlight.js/lib/core";
import bash from "highlight.js/lib/languages/bash";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import sql from "highlight.js/lib/languages/sql";
import typescript from "highlight.js/lib/languages/typescript";
import { applyEdits, format } from "jsonc-parser";
import { type ReactNode, useMemo } from "react";

for (const [name, language] of Object.entries({ bash, json, python, sql, typescript }))
  highlighter.registerLanguage(name, language);
highlighter.registerAliases(["js", "mjs", "cjs", "jsx"], { languageName: "typescript" });
highlighter.registerAliases(["command"], { languageName: "bash" });

const MAX_HIGHLIGHTED = 200_000;
const MAX_ONE_LINE = 72;

/** `language` is a name or a file's extension. */
export function Highlighted({ text, language }: { text: string; language: string }): ReactNode {
  const html = useMemo(
    () =>
      text.length <= MAX_HIGHLIGHTED &&
      highlighter.getLanguage(language) &&
      highlighter.highlight(text, { language }).value,
    [text, language],
  );
  // highlight.js escapes the text and adds only its own spans.
  return html ? <code dangerouslySetInnerHTML={{ __html: html }} /> : <code>{text}</code>;
}

export function CodeBlock(props: { text: string; language: string }): ReactNode {
  return (
    <pre className="code-block">
      <Highlighted {...props} />
    </pre>
  );
}

/** JSON text is laid out without being parsed, so every number keeps its digits. */
export function Value({ text, truncated }: { text: string; truncated?: boolean }): ReactNode {
  const pretty = useMemo(() => {
    const layout = { tabSize: 2, insertSpaces: true, keepLines: text.length <= MAX_ONE_LINE };
    return applyEdits(text, format(text, undefined, layout));
  }, [text]);
  return (
    <>
      <CodeBlock text={pretty} language="json" />
      {truncated && <p className="muted small">Only the beginning is shown.</p>}
    </>
  );
}
