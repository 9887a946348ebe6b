import { writeFileSync } from "node:fs";
import { generatedPages } from "./references.js";

for (const [path, text] of generatedPages()) writeFileSync(path, text);
