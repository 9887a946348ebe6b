import type { ReactNode } from "react";
import { labelOf, type State } from "../lib/states.js";

interface Props {
  state: State;
  /** What the glyph means, if not that state. */
  label?: string;
  title: ReactNode;
  about: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

/** Something that needs a person. */
export function Issue({ state, label = labelOf(state), title, about, actions, children }: Props): ReactNode {
  return (
    <article className="issue">
      <span className="glyph" data-state={state} role="img" aria-label={label} />
      <div className="issue-head">
        <span className="trail">{title}</span>
        <span className="dotted">{about}</span>
      </div>
      <div className="row issue-actions">{actions}</div>
      {children && <div className="issue-body">{children}</div>}
    </article>
  );
}
