export type DialectName = "postgres" | "mysql" | "sqlite" | "duckdb";

export interface Dialect {
  name: DialectName;
  quote(name: string): string;
  /** `position` counts from 1. */
  placeholder(position: number): string;
  begin: string;
  /** The source of an expression that matches one string or quoted name. */
  quoted: string;
  /** The same for a comment to the end of the line. */
  lineComment: string;
  nestedComments: boolean;
  /** Whether an array can be one parameter. */
  arrays: boolean;
  /** Whether NaN and the infinities can be stored. */
  nonFinite: boolean;
}

const quoter = (mark: string) => (name: string) => mark + name.replaceAll(mark, mark + mark) + mark;
// A doubled quote reads as two strings side by side, which serves as well.
const plain = (mark: string): string => `${mark}[^${mark}]*${mark}`;
const escaped = (mark: string): string =>
  String.raw`${mark}[^${mark}\\]*(?:(?:\\.|${mark}${mark})[^${mark}\\]*)*${mark}`;

const postgres: Dialect = {
  name: "postgres",
  quote: quoter('"'),
  placeholder: (position) => `$${position}`,
  begin: "begin",
  quoted: [`[eE]${escaped("'")}`, plain("'"), plain('"'), String.raw`\$(?<tag>(?:[a-zA-Z_]\w*)?)\$.*?\$\k<tag>\$`].join(
    "|",
  ),
  lineComment: String.raw`--[^\n]*`,
  nestedComments: true,
  arrays: true,
  nonFinite: true,
};

const plainer = { quote: quoter("`"), placeholder: () => "?", nestedComments: false, arrays: false, nonFinite: false };

export const DIALECTS: Record<DialectName, Dialect> = {
  postgres,
  duckdb: { ...postgres, name: "duckdb" },
  mysql: {
    ...plainer,
    name: "mysql",
    begin: "begin",
    quoted: [escaped("'"), escaped('"'), plain("`")].join("|"),
    lineComment: String.raw`(?:--(?=\s|$)|#)[^\n]*`,
  },
  // Backticks, since SQLite may read an unknown name in double quotes as a string.
  sqlite: {
    ...plainer,
    name: "sqlite",
    // A reader that later writes cannot wait for the lock, so it is taken at the start.
    begin: "begin immediate",
    quoted: [plain("'"), plain('"'), plain("`"), String.raw`\[[^\]]*\]`].join("|"),
    lineComment: postgres.lineComment,
  },
};
