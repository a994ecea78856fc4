/** Shares one lookup among all callers and keeps its result. A failure is not kept. */
export function once<T>(lookUp: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => {
    result ??= lookUp().catch((error: unknown) => {
      result = undefined;
      throw error;
    });
    return result;
  };
}
