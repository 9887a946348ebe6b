import {
  Activity,
  Boxes,
  Braces,
  Cable,
  History,
  House,
  KeyRound,
  Layers,
  ListChecks,
  type LucideIcon,
  ScrollText,
  Server,
  Stamp,
  Users,
  Variable,
  Workflow,
} from "lucide-react";
import { type Permission, useMe } from "../lib/access.js";

interface Place {
  section: "Operate" | "Admin";
  title: string;
  path: string;
  icon: LucideIcon;
  /** Pressed after `g`. */
  key?: string;
  needs?: Permission;
}

const PLACES: Place[] = [
  { section: "Operate", title: "Home", path: "/", icon: House, key: "h" },
  { section: "Operate", title: "DAGs", path: "/dags", icon: Workflow, key: "d" },
  { section: "Operate", title: "Runs", path: "/dag_runs", icon: Activity, key: "r" },
  { section: "Operate", title: "Task instances", path: "/task_instances", icon: ListChecks, key: "t" },
  { section: "Operate", title: "Approvals", path: "/approvals", icon: Stamp },
  { section: "Operate", title: "Backfills", path: "/backfills", icon: History, key: "b" },
  { section: "Operate", title: "Assets", path: "/assets", icon: Boxes, key: "a" },
  { section: "Admin", title: "Variables", path: "/variables", icon: Variable, needs: "operate" },
  { section: "Admin", title: "Connections", path: "/connections", icon: Cable, needs: "operate" },
  { section: "Admin", title: "Pools", path: "/pools", icon: Layers },
  { section: "Admin", title: "XComs", path: "/xcoms", icon: Braces },
  { section: "Admin", title: "Audit log", path: "/events", icon: ScrollText },
  { section: "Admin", title: "Users", path: "/users", icon: Users, needs: "admin" },
  { section: "Admin", title: "Tokens", path: "/tokens", icon: KeyRound },
  { section: "Admin", title: "System", path: "/system", icon: Server },
];

export function usePlaces(): Place[] {
  const me = useMe();
  return PLACES.filter(({ needs }) => !needs || me?.permissions.includes(needs));
}
