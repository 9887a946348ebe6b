import type { CommandInput } from "../model/commands.js";
import { Refusal } from "../model/errors.js";
import type { Question } from "../model/records.js";

/** A plain yes or no stands for the option that plainly means it, if there is one. */
function implied({ options, defaults }: Question, approved: boolean, trial: boolean): string[] {
  const word = approved ? "Approve" : "Reject";
  if (options.includes(word)) return [word];
  return approved ? (defaults ?? (options.length === 1 || trial ? options.slice(0, 1) : [])) : [];
}

/** The options that an answer chooses. Refuses one that does not fit. In a trial, anyone's yes will do. */
export function choicesOf(question: Question, answer: CommandInput<"respond">, trial: boolean): string[] {
  const { options, multiple, params, assignees } = question;
  if (!trial && assignees.length > 0 && !assignees.includes(answer.user)) {
    throw new Refusal("invalid", `Only ${assignees.join(" or ")} may answer "${answer.taskId}".`);
  }
  const choices = answer.choices ?? implied(question, answer.approved, trial);
  if (choices.length === 0 || (choices.length > 1 && !multiple) || !choices.every((one) => options.includes(one))) {
    const listed = options.map((option) => `"${option}"`).join(", ");
    throw new Refusal("invalid", `"${answer.taskId}" takes ${multiple ? "one or more" : "one"} of ${listed}.`);
  }
  const unknown = Object.keys(answer.inputs ?? {}).find((name) => !Object.hasOwn(params, name));
  if (unknown !== undefined) throw new Refusal("invalid", `"${answer.taskId}" asks for no input "${unknown}".`);
  return choices;
}
