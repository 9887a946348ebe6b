// Runners, parsers and the command line are child processes, which run the compiled code.
export { compile as default } from "../../scripts/compile.js";
