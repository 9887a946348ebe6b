import type { LucideIcon } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";
import { dialog } from "../lib/overlays.js";

interface Props extends ComponentProps<"button"> {
  icon?: LucideIcon;
  tone?: "primary" | "danger" | "quiet";
  /** For a button that shows only its icon. */
  label?: string;
  /** The dialog that it opens. */
  opens?: ReactNode;
}

export function Button({
  icon: Icon,
  label,
  tone = label ? "quiet" : undefined,
  opens,
  children,
  ...rest
}: Props): ReactNode {
  return (
    <button
      type="button"
      className={`button ${tone ?? ""} ${label ? "square" : ""}`}
      aria-label={label}
      title={label}
      onClick={opens ? () => dialog.set(opens) : undefined}
      {...rest}
    >
      {Icon && <Icon />}
      {children}
    </button>
  );
}
