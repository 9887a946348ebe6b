import type { Dialect } from "./dialects.js";

export interface Token {
  kind: "quoted" | "blank" | "parameter" | "word" | "other";
  text: string;
}

const PARAMETER = String.raw`(?<![\w:'"\])]):[a-zA-Z_]\w*`;
const expressions = new Map<Dialect, RegExp>();

function expressionFor(dialect: Dialect): RegExp {
  const source = String.raw`(?<quoted>${dialect.quoted})|(?<blank>\s+|${dialect.lineComment})|(?<parameter>${PARAMETER})|(?<word>\w[\w$]*)|/\*|.`;
  const expression = expressions.get(dialect) ?? new RegExp(source, "sy");
  expressions.set(dialect, expression);
  return expression;
}

function endOfComment(text: string, start: number, nested: boolean): number {
  const marks = nested ? /\/\*|\*\//g : /\*\//g;
  marks.lastIndex = start + 2;
  for (let depth = 1; depth > 0; ) {
    const mark = marks.exec(text);
    if (!mark) throw new SyntaxError("A /* comment in the SQL is never closed.");
    depth += mark[0] === "/*" ? 1 : -1;
  }
  return marks.lastIndex;
}

/** Just enough reading of SQL to tell code from strings and comments. */
export function* tokens(source: string, dialect: Dialect): Generator<Token> {
  const expression = expressionFor(dialect);
  for (let start = 0; start < source.length; ) {
    expression.lastIndex = start;
    const { 0: found, groups = {} } = expression.exec(source) as RegExpExecArray;
    const text = found === "/*" ? source.slice(start, endOfComment(source, start, dialect.nestedComments)) : found;
    // MySQL runs what stands in a /*! comment.
    const comment = found === "/*" && !(dialect.name === "mysql" && /^\/\*M?!/.test(text));
    const kind = (["quoted", "blank", "parameter", "word"] as const).find((name) => groups[name] !== undefined);
    yield { kind: comment ? "blank" : (kind ?? "other"), text };
    start += text.length;
  }
}

const ROUTINE = /^(trigger|procedure|function|event)$/;

/** Splits at semicolons, but not at those in the `begin ... end` body of a trigger or routine. */
export function splitStatements(source: string, dialect: Dialect): Token[][] {
  const statements: Token[][] = [];
  let current: Token[] = [];
  let header = true;
  let routine = false;
  let depth = 0;
  let previous = "";
  for (const token of tokens(source, dialect)) {
    if (token.text === ";" && depth <= 0) {
      if (current.length > 0) statements.push(current);
      [current, header, routine, depth] = [[], true, false, 0];
    } else if (token.kind === "blank") {
      if (current.length > 0) current.push(token);
    } else {
      current.push(token);
      const word = token.text.toLowerCase();
      header &&= current[0]?.text.toLowerCase() === "create" && !/^(table|view|index)$/.test(word);
      routine ||= header && ROUTINE.test(word);
      if (routine && previous !== ".") depth += depthChange(word, previous);
      previous = word;
    }
  }
  return current.length > 0 ? [...statements, current] : statements;
}

function depthChange(word: string, previous: string): number {
  // `end if` and its like close something that was not counted.
  if (previous === "end" && /^(if|loop|while|repeat|for)$/.test(word)) return 1;
  if (word === "begin" || (word === "case" && previous !== "end")) return 1;
  return word === "end" ? -1 : 0;
}
