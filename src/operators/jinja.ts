/** The Airflow templates that are most often left in a command or query that was brought over. */
export const JINJA = /\{\{-?\s*(?:(?:ds|ts)(?:_nodash)?\b|(?:params|macros|var)\.|data_interval_|logical_date)/;
