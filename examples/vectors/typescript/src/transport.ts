/** A request that the server refused. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export const escape = encodeURIComponent;

export async function send<T>(method: string, url: string, token: string, body?: object): Promise<T> {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(url, { method, headers, body: body && JSON.stringify(body) });
  const told = response.status === 204 ? undefined : await response.json();
  if (!response.ok) throw new ApiError(response.status, told.code, told.message);
  return told;
}
