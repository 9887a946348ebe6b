/** For the UI and the docs page: no script but our own files, and nothing from elsewhere. */
export const PAGE_HEADERS = {
  "content-security-policy": [
    "default-src 'self'",
    // Component libraries set styles from script.
    "style-src 'self' 'unsafe-inline'",
    "img-src 'self' data: blob:",
    "font-src 'self' data:",
    "object-src 'none'",
    "base-uri 'self'",
    "form-action 'self'",
    "frame-ancestors 'none'",
  ].join("; "),
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
};
