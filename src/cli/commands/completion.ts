// The shell passes the words typed so far to `millrace __complete`, so its script never goes out of date.
import { Argument, type Command, type CommandUnknownOpts, type Option } from "@commander-js/extra-typings";
import { allDags, taskIdsOf } from "../lists.js";
import { withSession } from "../session.js";
import { say } from "../terminal/text.js";

const SCRIPTS = {
  bash: `_millrace() {
  COMPREPLY=()
  local word
  while IFS= read -r word; do COMPREPLY+=("$(printf %q "$word")"); done \\
    < <(millrace __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _millrace millrace`,
  zsh: `_millrace() {
  local -a found=(\${(f)"$(millrace __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _millrace millrace`,
  fish: `function __millrace
  set -l typed (commandline -opc)
  set -l current (commandline -ct)
  millrace __complete -- $typed[2..] "$current" 2>/dev/null
end
complete -c millrace -n 'count (__millrace) >/dev/null' -f -a '(__millrace)'`,
};

interface Place {
  command: CommandUnknownOpts;
  operands: string[];
  /** The option whose value is being typed. */
  option?: Option;
}

function placeAfter(root: CommandUnknownOpts, words: string[]): Place {
  const place: Place = { command: root, operands: [] };
  for (const word of words) {
    const inner = place.command.commands.find((command) => command.name() === word);
    const options = [...place.command.options, ...root.options] as Option[];
    if (place.option) {
      // So that ids come from the --home or --url that has been typed.
      if (root.options.includes(place.option)) root.setOptionValue(place.option.attributeName(), word);
      place.option = undefined;
    } else if (word.startsWith("-"))
      place.option = options.find(({ long, short, required }) => required && [long, short].includes(word));
    else if (inner) place.command = inner;
    else place.operands.push(word);
  }
  return place;
}

async function complete(root: CommandUnknownOpts, words: string[]): Promise<void> {
  const typed = words.at(-1) ?? "";
  const offer = (candidates: readonly string[] = []): void => {
    for (const candidate of candidates) if (candidate.startsWith(typed)) say(candidate);
  };
  const { command, operands, option } = placeAfter(root, words.slice(0, -1));
  const help = command.createHelp();
  if (!option && typed.startsWith("-"))
    return offer([...new Set([...help.visibleOptions(command), ...root.options].flatMap(({ long }) => long ?? []))]);
  if (!option && command.commands.length > 0) return offer(help.visibleCommands(command).map((inner) => inner.name()));
  const argument = command.registeredArguments[operands.length];
  const name = option ? /<(\w+)>/.exec(option.flags)?.[1] : argument?.name();
  if (name !== "dag_id" && name !== "task_id") return offer((option ?? argument)?.argChoices);
  // Only what is stored, since a keystroke must not wait for files to load.
  await withSession(root, "settings", async ({ api }) =>
    offer(
      name === "dag_id" ? (await allDags(api)).map(({ dag_id }) => dag_id) : await taskIdsOf(api, operands[0] ?? ""),
    ),
  );
}

export function addCompletion(root: Command): void {
  root
    .command("completion")
    .description("print the script that completes commands, options and ids in a shell")
    .addArgument(new Argument("<shell>", "bash, zsh or fish").choices(["bash", "zsh", "fish"] as const))
    .action((shell) => say(SCRIPTS[shell]));

  root
    .command("__complete", { hidden: true })
    .argument("[words...]")
    .action((words) => complete(root, words));
}
