// Routing, login and polling. A page is {title, section, load(query), render(data, query, isStale), pagingKey}.
// A change of query[pagingKey] scrolls to the top.
import {captureError, clearToken, get, getServerTime, hasToken, saveToken, session} from './api.js';
import {closeDialogs} from './dialog.js';
import {h, render} from './dom.js';
import {historyPage} from './history.js';
import {jobPage} from './job.js';
import {jobsPage} from './jobs.js';
import {handleShortcut} from './keys.js';
import {nodesPage} from './nodes.js';
import {overviewPage} from './overview.js';
import {pipelinePage} from './pipeline.js';
import {pipelinesPage} from './pipelines.js';
import {poolsPage} from './pools.js';
import {queuePage} from './queue.js';
import {queuesPage} from './queues.js';
import {applyTheme, renderLoginForm, renderTopBar} from './shell.js';
import {buildHref, renderEmptyState, renderNotice, renderTime} from './widgets.js';

const pages = new Map([
  ['', overviewPage], ['jobs', jobsPage], ['job', jobPage], ['nodes', nodesPage], ['history', historyPage],
  ['pipelines', pipelinesPage], ['pipeline', pipelinePage], ['pools', poolsPage], ['queues', queuesPage], ['queue', queuePage],
]);
const pollIntervalMs = 2000;
const appRoot = document.getElementById('app');

let displayed = {}; // the route, query, data, loadedAt and error of the rendered page
let health = {}, isCheckingHealth = false, latestPollId = 0, pollTimer;

function parseRoute() {
  const [name, search] = location.hash.slice(2).split('?');
  const query = Object.fromEntries(new URLSearchParams(search));
  return {name, query, page: pages.get(name) ?? overviewPage, routeKey: `${name} ${query.name ?? ''}`};
}

function consumeLoginLink() {
  if (!location.hash.startsWith('#token=')) return;
  saveToken(new URLSearchParams(location.hash.slice(1)).get('token'));
  history.replaceState(null, '', buildHref(''));
  delete session.user;
}

async function pollPage() {
  clearTimeout(pollTimer);
  consumeLoginLink();
  const pollId = ++latestPollId, route = parseRoute(), startTime = performance.now();
  let data, error;
  try {
    if (!session.user) Object.assign(session, await get('session'));
    checkHealth();
    data = await route.page.load(route.query);
  } catch (loadError) {
    error = loadError;
  }
  if (pollId !== latestPollId) return;
  if (error?.status === 401) return showLoginForm();
  // The interval grows with the response time, and a hidden tab stops polling.
  pollTimer = setTimeout(() => document.hidden || pollPage(),
    Math.max(pollIntervalMs, Math.min(4 * (performance.now() - startTime), 10000)));
  renderPage(route, data, error);
}

/** Updates health. It is independent of the page's requests, which may be cached, or wait for a timeout. */
async function checkHealth() {
  if (isCheckingHealth) return;
  isCheckingHealth = true;
  const previousOutage = describeOutage();
  health = await captureError(get('health'));
  isCheckingHealth = false;
  if (describeOutage() !== previousOutage) redrawPage();
}

function describeOutage() {
  if (health.etcd_error) return 'etcd is down';
  if (health.error || displayed.error && !(displayed.error.status < 500)) return 'not updating';
  return health.history_error ? 'history is down' : '';
}

function renderPage(route, data, error) {
  const hasNavigated = route.routeKey !== displayed.route?.routeKey, {pagingKey} = route.page;
  const hasPaged = data && pagingKey && route.query[pagingKey] !== displayed.query?.[pagingKey];
  if (hasNavigated || error?.status === 404) displayed = {};
  Object.assign(displayed, {route, error}, data && {data, query: route.query, loadedAt: new Date(getServerTime()).toISOString()});
  document.title = [route.query.name ?? route.page.title, session.namespace, 'shardcron'].filter(Boolean).join(' · ');
  redrawPage();
  if (hasNavigated || hasPaged) scrollTo(0, 0);
  if (hasNavigated) appRoot.querySelector('main').focus({preventScroll: true});
}

function redrawPage() {
  const {route, data, query, error} = displayed;
  if (!route) return;
  render(appRoot, renderTopBar(route.page.section, describeOutage()), h('main', {key: route.routeKey, tabindex: -1},
    error && h('div', {key: 'error'}, renderError(error)), data && route.page.render(data, query, Boolean(error || health.etcd_error))));
}

function renderError(error) {
  if (error.status === 404) {
    return h('div.card', renderEmptyState('Not found', error.message, h('a', {href: buildHref('jobs')}, 'See all jobs')));
  }
  return renderNotice('error', error.message, displayed.data && [' Showing data loaded at ', renderTime(displayed.loadedAt), '.']);
}

function showLoginForm() {
  closeDialogs();
  latestPollId++; // discards the poll in flight
  clearTimeout(pollTimer);
  displayed = {};
  delete session.user;
  document.title = 'shardcron';
  document.getElementById('toasts').replaceChildren();
  render(appRoot, renderLoginForm());
  clearToken();
  appRoot.querySelector('input').focus();
}

applyTheme();
addEventListener('keydown', handleShortcut);
addEventListener('hashchange', () => {
  closeDialogs();
  pollPage();
});
// A focused search input keeps its own text, which would survive Back.
addEventListener('popstate', () => document.querySelector('main input[type=search]:focus')?.blur());
addEventListener('refresh', () => (session.user || hasToken()) && pollPage());
addEventListener('redraw', redrawPage);
addEventListener('logout', () => {
  clearToken();
  showLoginForm();
});
document.addEventListener('visibilitychange', () => document.hidden || !session.user || pollPage());
pollPage();
