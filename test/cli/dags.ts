/** A DAG file whose builder has this body. */
export const dagFile = (id: string, body: string, options = "{}") => `import { dag } from "millrace";
import { bash } from "millrace/operators";
import * as fs from "node:fs";
const until = async (path) => { while (!fs.existsSync(path)) await new Promise((done) => setTimeout(done, 20)); };
export default dag("${id}", ${options}, (d) => {
${body}
});
`;

export const HANGING = `import "millrace";\nawait new Promise(() => setInterval(() => {}, 1000));\n`;
export const BROKEN = `import { dag } from "millrace";\nthrow new Error("not today");\nexport default dag("broken", {}, () => {});\n`;
