// The JSON API client. The token is in localStorage, per mount point, because browsers send a cookie to every port of the host.

const tokenKey = `shardcron token ${location.pathname}`;

export const hasToken = () => localStorage.getItem(tokenKey) !== null;
export const saveToken = token => localStorage.setItem(tokenKey, token.trim());
export const clearToken = () => localStorage.removeItem(tokenKey);

/** The response of GET session: namespace, user and history. */
export const session = {};

/** Returns whether the user may make changes, and whether the server accepts any to job, which may be {error}. */
export const canWrite = job => !session.user?.read_only && !job?.error && !['damaged', 'deleting'].includes(job?.state);

let clockOffset = 0;

/** Returns the server's time in milliseconds, so that client clock skew does not make a tick appear overdue. */
export const getServerTime = () => Date.now() + clockOffset;

/** Builds a query string from the non-empty values. An array becomes a repeated parameter. */
export function buildQueryString(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map(item => [name, item]));
  const text = new URLSearchParams(pairs.filter(([, value]) => (value ?? '') !== '')).toString();
  return text && `?${text}`;
}

// Callers put "-" in path and the name in query, because proxies may rewrite escaped slashes.
async function sendRequest(method, path, query, body) {
  const token = localStorage.getItem(tokenKey);
  const headers = {'Content-Type': 'application/json'};
  if (token && /^[!-~]+$/.test(token)) headers.Authorization = `Bearer ${token}`;
  let response;
  try {
    response = await fetch(`api/v1/${path}${buildQueryString(query)}`,
      {method, headers, body: body && JSON.stringify(body), signal: AbortSignal.timeout(45000)});
  } catch {
    throw new Error(`The console's server did not respond.${method === 'GET' ? '' : ' Check whether the change was applied before you retry.'}`);
  }
  const offset = Date.parse(response.headers.get('Date')) - Date.now();
  clockOffset = Math.abs(offset) > 3000 ? offset : 0; // the header has whole seconds only
  const responseBody = await response.json().catch(() => null);
  if (response.ok && responseBody) return responseBody;
  throw Object.assign(new Error(responseBody?.summary ?? responseBody?.error ?? `The console's server responded with status ${response.status}.`),
    {status: response.status, resharded: responseBody?.resharded});
}

export const get = (path, query = {}) => sendRequest('GET', path, query);
export const post = (path, name, body = {}) => sendRequest('POST', path, {name}, body);
export const put = (path, name, body) => sendRequest('PUT', path, {name}, body);
export const remove = (path, query) => sendRequest('DELETE', path, query);

/** Converts a rejection to {error}, so that a page can render without the failed request. */
export const captureError = promise => promise.catch(error => ({error: error.message}));
