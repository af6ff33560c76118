// The REST API, as the page uses it.

import { key, replaceKey } from "./key.js";
import { queryString } from "./route.js";

const CUT_OFF = "The connection to the service was lost.";

class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** What the key may do, and the service's models: {writable, filtered, models}. */
export const service = {};

/** Learns what `service` holds, and gives the names of the spaces. */
export async function connect() {
  const get = async (url) => (await request(url)).json();
  const [names, abilities] = await Promise.all([get("v1/spaces"), get("v1/abilities")]);
  Object.assign(service, abilities);
  return names;
}

export const parseMarkdown = async (texts) => (await send("POST", "page/markdown", texts)).json();

/** For `catch`: what does not exist yet is `value`, and any other failure stays one. */
export const ifMissing = (value) => (error) => {
  if (error.status !== 404) throw error;
  return value;
};

/** One space. A path is a list of segments, each of which may be any text. */
export class Space extends EventTarget {
  // As last seen, after which the space tells of "progress".
  status = null;
  work = { indexing: 0, learning: 0 };

  constructor(name) {
    super();
    this.name = name;
  }

  get isBusy() {
    return this.work.indexing + this.work.learning > 0;
  }

  /** Whether the key can add, delete and chat here. */
  get mayWrite() {
    return service.writable?.includes(this.name) ?? true;
  }

  /** Whether it can also change the space as a whole: merge, split, or delete all of it. */
  get mayManage() {
    return this.mayWrite && !service.filtered;
  }

  /** A list in `params` is sent as a repeated parameter, and a null is left out. */
  async get(path, params, signal) {
    return (await request(this.#url(path, params), { signal })).json();
  }

  /** A response for `events`. */
  stream(path, signal) {
    return request(this.#url(path), { signal });
  }

  /** All pages of a listing of files. */
  async allFiles(params, signal) {
    const files = [];
    for (let page; !page || (page.files.length && files.length < page.total);) {
      page = await this.get(["files"], { ...params, offset: files.length, limit: 1000 }, signal);
      files.push(...page.files);
    }
    return files;
  }

  post(path, value = {}, signal) {
    return send("POST", this.#url(path), value, signal);
  }

  put(path, value) {
    return send("PUT", this.#url(path), value);
  }

  async upload(name, body) {
    const headers = { "Content-Type": "application/octet-stream" };
    return (
      await request(this.#url(["files"], { name }), { method: "POST", headers, body })
    ).json();
  }

  delete(path) {
    return request(this.#url(path), { method: "DELETE" });
  }

  /** Tell the page that what it shows of this space is out of date. */
  changed() {
    this.dispatchEvent(new Event("change"));
  }

  #url(path, params = {}) {
    return `v1/spaces/${[this.name, ...path].map(segment).join("/")}?${queryString(params)}`;
  }
}

/** The server-sent events of a response, up to "done". An "error" or an early end is thrown. */
export async function* events(response, { mayBeEmpty = false } = {}) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  const next = () => reader.read().catch(() => Promise.reject(new ApiError(CUT_OFF)));
  for (let read; !(read = await next()).done;) {
    const blocks = (rest + read.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const [, type, json] = block.match(/event: (\w+)\ndata: ([^\n]*)/) ?? [];
      if (!type) continue; // a comment that keeps the connection open
      const data = JSON.parse(json);
      if (type === "error") throw new ApiError(data.error.message);
      yield { type, data };
      if (type === "done") return;
    }
  }
  if (!mayBeEmpty) throw new ApiError(CUT_OFF);
}

function segment(text) {
  // A browser resolves dots even when they are escaped, so the service takes them after an "=".
  return text === "." || text === ".." ? `=${text}` : encodeURIComponent(text);
}

function send(method, url, value, signal) {
  const headers = { "Content-Type": "application/json" };
  return request(url, { method, headers, body: JSON.stringify(value), signal });
}

async function request(url, options = {}) {
  const used = key();
  const headers = { ...options.headers, ...(used && { Authorization: `Bearer ${used}` }) };
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new ApiError("The service cannot be reached. Is it still running?");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    if (!(await replaceKey(used))) throw new ApiError("You need a key to use this service.", 401);
    if (service.models) connect().catch(() => null); // the new key may do other things
    return request(url, options);
  }
  const body = await response.json().catch(() => null); // a proxy's error is not JSON
  throw new ApiError(
    body?.error?.message ?? `The service answered ${response.status}.`,
    response.status,
  );
}
