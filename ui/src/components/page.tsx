import type { ReactNode } from "react";
import { Link } from "react-router";

export function Page(props: { title: string; about?: ReactNode; actions?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <div className="page">
      <title>{`${props.title} · Millrace`}</title>
      <div className="page-head">
        <h1>{props.title}</h1>
        {props.about && <span className="muted">{props.about}</span>}
        <div className="row push">{props.actions}</div>
      </div>
      {props.children}
    </div>
  );
}

export function Card(props: { title: string; aside?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <section className="card" aria-label={props.title}>
      <div className="card-head">
        <h2>{props.title}</h2>
        <div className="row push">{props.aside}</div>
      </div>
      {props.children}
    </section>
  );
}

export interface Tab {
  title: string;
  to: string;
  current: boolean;
  count?: number;
}

export function Tabs({ label, tabs }: { label: string; tabs: Tab[] }): ReactNode {
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(({ title, to, current, count }) => (
        <Link key={title} to={to} aria-current={current ? "page" : undefined}>
          {title}
          {count ? <span className="count">{count}</span> : null}
        </Link>
      ))}
    </nav>
  );
}
