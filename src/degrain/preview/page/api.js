// Requests to the server. Addresses are relative, so they carry the secret in the page's own address.

export async function request(route, query = {}, method = "GET") {
  const response = await fetch(`api/${route}?${new URLSearchParams(query)}`, { method }).catch(() => {
    throw new Error("degrain view has stopped. Start it again in the terminal.");
  });
  if (response.ok) return response;
  const isJson = response.headers.get("content-type") === "application/json";
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

export const ask = async (...args) => (await request(...args)).json();

export const element = (id) => document.getElementById(id);
