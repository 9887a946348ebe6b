import { dag } from "millrace";
import { bash } from "millrace/operators";

export const hello = dag("hello", { description: "Says which run this is", tags: ["basics"] }, (d) => {
  const greeting = d.task("greet", (_, { run, dag }) => {
    const text = `Hello from run ${run.id}, which has ${dag.taskIds.length} tasks`;
    console.log(text);
    return text;
  });
  // The greeting reaches the shell as one literal word, whatever it holds.
  d.task("shout", { inputs: { greeting } }, ({ greeting }) => bash`echo ${greeting} | tr a-z A-Z`);
});
