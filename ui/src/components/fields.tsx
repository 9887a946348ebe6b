import { type ComponentProps, type ReactNode, useId } from "react";

export const textOf = (form: FormData, name: string): string => String(form.get(name) ?? "").replaceAll("\r\n", "\n");
export const optionalTextOf = (form: FormData, name: string): string | null => textOf(form, name) || null;

interface Labelled {
  label: string;
  hint?: ReactNode;
}

function Labelled({ label, hint, control }: Labelled & { control(id: string): ReactNode }): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {control(id)}
      {hint && <span className="muted small">{hint}</span>}
    </div>
  );
}

export function Field({ label, hint, ...input }: Labelled & ComponentProps<"input">): ReactNode {
  return <Labelled label={label} hint={hint} control={(id) => <input id={id} autoComplete="off" {...input} />} />;
}

export function TextField({ label, hint, ...input }: Labelled & ComponentProps<"textarea">): ReactNode {
  return (
    <Labelled label={label} hint={hint} control={(id) => <textarea id={id} rows={3} spellCheck={false} {...input} />} />
  );
}

/** Pairs of a value and its label. */
export type Options = readonly (readonly [string, string])[];

export function Select({ options, ...select }: { options: Options } & ComponentProps<"select">): ReactNode {
  return (
    <select {...select}>
      {options.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}

export function SelectField({ label, hint, ...select }: Labelled & ComponentProps<typeof Select>): ReactNode {
  return <Labelled label={label} hint={hint} control={(id) => <Select id={id} {...select} />} />;
}

export function Check({ label, ...input }: { label: string } & ComponentProps<"input">): ReactNode {
  return (
    <label className="check">
      <input type="checkbox" {...input} /> {label}
    </label>
  );
}

export function Segments<Value extends string>(props: {
  label: string;
  options: (readonly [Value, ReactNode])[];
  value: Value;
  onChange(value: NoInfer<Value>): void;
}): ReactNode {
  return (
    <fieldset className="segments" aria-label={props.label}>
      {props.options.map(([value, content]) => (
        <button key={value} type="button" aria-pressed={value === props.value} onClick={() => props.onChange(value)}>
          {content}
        </button>
      ))}
    </fieldset>
  );
}
