import type { z } from "zod";
import { notFound } from "../errors.js";
import { collection, optionalWords, pageFrom, paging, searches, searchOf } from "../fields.js";
import { matches, paginate, passes, type Sorters } from "../lists.js";
import { route } from "../route.js";
import { ImportErrorShape, readImportErrors } from "../shapes/import-error.js";
import { BUNDLE_NAME } from "../shapes/version.js";

type ShownError = z.output<typeof ImportErrorShape>;
const ERROR_SORTERS = {
  id: (error) => error.import_error_id,
  import_error_id: (error) => error.import_error_id,
  timestamp: (error) => Date.parse(error.timestamp),
  filename: (error) => error.filename,
} satisfies Sorters<ShownError, string>;

export const routes = [
  route("GET /api/v2/importErrors", {
    name: "get_import_errors",
    summary: "List the files that do not load",
    access: "read",
    query: { ...paging(ERROR_SORTERS), ...searches("filename"), filename: optionalWords, bundle_name: optionalWords },
    response: collection("import_errors", ImportErrorShape),
    async handle(call) {
      const { query } = call;
      const errors = (await readImportErrors(call)).filter(
        ({ filename }) =>
          matches(filename, searchOf(query, "filename")) &&
          passes(query.filename, filename) &&
          passes(query.bundle_name, BUNDLE_NAME),
      );
      const { items, total } = paginate(errors, ERROR_SORTERS, pageFrom(query, "id"));
      return { import_errors: items, total_entries: total };
    },
  }),
  route("GET /api/v2/importErrors/{import_error_id}", {
    name: "get_import_error",
    summary: "Get an import error",
    access: "read",
    response: ImportErrorShape,
    async handle(call) {
      const { import_error_id: id } = call.params;
      const error = (await readImportErrors(call)).find((candidate) => candidate.import_error_id === id);
      if (!error) throw notFound(`There is no import error ${id}.`);
      return error;
    },
  }),
];
