// Requests to the server. Addresses are relative, so they carry the secret in the page's own address.

/** The server was reached, and said no. Any other failure of a request is the connection's. */
export class Refusal extends Error {
  constructor(message, response) {
    super(message);
    this.status = response.status;
    this.keys = keysOf(response);
  }
}

/** What an answer about the picture was made from. */
export const keysOf = (response) => JSON.parse(response.headers.get("degrain-keys"));

/** A GET, or with a body a POST. */
export async function request(route, query = {}, body = undefined) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`api/${route}?${new URLSearchParams(query)}`, options);
  if (response.ok) return response;
  const isJson = response.headers.get("content-type") === "application/json";
  throw new Refusal(isJson ? (await response.json()).error : await response.text(), response);
}

export const ask = async (...args) => (await request(...args)).json();
