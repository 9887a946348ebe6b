import type { ReactNode } from "react";

export function Logo(): ReactNode {
  return (
    <span className="logo">
      <img src="favicon.svg" alt="" />
      Millrace
    </span>
  );
}
