import { dag } from "millrace";
import { declareFetch, selectionParams } from "./market/tasks/fetch.js";
import { declarePredict } from "./market/tasks/predict.js";
import { declarePreparation } from "./market/tasks/prepare.js";
import { declareReport } from "./market/tasks/report.js";
import { COMMON_OPTIONS } from "./market/tasks/support.js";
import { declareTraining } from "./market/tasks/train.js";

export const marketForecast = dag(
  "market_forecast",
  {
    ...COMMON_OPTIONS,
    description: "From prices to a report: trains, scores and forecasts each symbol",
    params: selectionParams({ source: "sample" }),
  },
  (d) => {
    const fetched = declareFetch(d, (run) => run.date);
    const symbols = d.groupEach("symbol", { over: fetched }, (g, symbol) => {
      const featured = declarePreparation(g, symbol);
      return declarePredict(g, featured, declareTraining(g, featured));
    });
    declareReport(d, fetched, symbols.output);
  },
);
