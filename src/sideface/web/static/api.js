// Calls to the REST API. The token comes in the link's fragment, which browsers never send.

export function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    localStorage.setItem("token", given);
    history.replaceState(null, "", location.pathname);
  }
}

export class ApiError extends Error {
  constructor(status, text) {
    // The server's advice is for the command line, and does not apply here.
    const clauses = text.split(/; |\. (?=[A-Z])/).filter((clause, i) => !i || !/`|(^| )--\w|its landmarks/.test(clause));
    super(sentence(clauses.join("; ")));
    Object.assign(this, { status, text });
  }
}

export const sentence = (text) => text.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".");

export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export async function request(method, path, { query, form, json } = {}) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
  let body;
  if (form) {
    body = new FormData();
    for (const [name, value] of Object.entries(form)) if (value !== undefined && value !== null) body.append(name, value);
  } else if (json) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(json);
  }
  const response = await fetch(`api/${address(path, query)}`, { method, headers, body }).catch(() => {
    throw new ApiError(0, "the server does not answer, so it may have been stopped");
  });
  if (response.status === 401) throw new ApiError(401, "this link no longer works: each start of the server prints a new one");
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new ApiError(response.status, answer.error ?? `the server failed, with status ${response.status}`);
}

export async function call(...args) {
  const response = await request(...args);
  if (response.status === 204) return null;
  return response.json().catch(() => {
    throw new ApiError(0, "the server’s answer was cut off");
  });
}

/** A preview, with the size of the photo that it was made from. */
export async function loadPhoto(...args) {
  const response = await request(...args);
  const [width, height] = ["Photo-Width", "Photo-Height"].map((name) => Number(response.headers.get(name)));
  return { url: URL.createObjectURL(await response.blob()), width, height };
}
