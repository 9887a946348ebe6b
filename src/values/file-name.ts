/** One path segment that any file system takes. The end is what is kept, since readers go by the extension. */
export function safeFileName(name: string): string {
  return name
    .replace(/[^\w.=-]/g, "_")
    .slice(-200)
    .replace(/^\.|^$/, "_");
}
