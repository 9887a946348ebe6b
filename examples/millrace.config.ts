// `npm start` serves every example at once, from this folder.
import marketForecast from "./market-forecast/millrace.config.js";

export default { ...marketForecast, dagsFolder: "." };
