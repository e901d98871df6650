// Calls to the REST API. The token comes in the link's fragment, which browsers never send.

export function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    sessionStorage.setItem("token", given);
    history.replaceState(null, "", location.pathname);
  }
  return Boolean(given);
}

export async function request(method, path, { query = {}, form, json } = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  let body;
  if (form) {
    body = new FormData();
    for (const [name, value] of Object.entries(form)) if (value !== undefined) body.append(name, value);
  } else if (json) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(json);
  }
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, { method, headers, body }).catch(() => {
    throw new Error("The server does not answer. Is “sideface serve” still running?");
  });
  if (response.status === 401) throw new Error("Open the whole link that “sideface serve” printed; it holds the token.");
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export async function call(...args) {
  const response = await request(...args);
  return response.status === 204 ? null : response.json();
}

/** Enrols a face, asking first if it looks unlike the person's other photos. */
export async function enrolFace(form) {
  try {
    return await call("POST", "enroll", { form });
  } catch (error) {
    if (!error.message.includes("--allow-mixed")) throw error;
    if (confirm(`This face looks like none of ${form.person}’s other photos. Add it anyway?`)) return enrolFace({ ...form, allow_mixed: true });
    throw new Error(`Not added to ${form.person}.`);
  }
}

/** A preview, with the size of the photo that it was made from. */
export async function loadPhoto(...args) {
  const response = await request(...args);
  const [width, height] = ["Photo-Width", "Photo-Height"].map((name) => Number(response.headers.get(name)));
  return { bitmap: await createImageBitmap(await response.blob()), width, height };
}
