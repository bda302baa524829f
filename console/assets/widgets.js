// Components that several pages share.
import {buildQueryString, captureError} from './api.js';
import {h, render} from './dom.js';
import {formatNumber, formatRelativeTime, formatShortTime, formatTimestamp, getNodeName, getZoneName, localizeTimes} from './format.js';
import {formatData} from './values.js';

const statusesByClass = {
  success: ['ok', 'succeeded', 'active'],
  error: ['failed', 'failing', 'abandoned', 'lost', 'overdue', 'no_node', 'no_upstream', 'damaged', 'fault', 'quarantined', 'stuck', 'incomplete', 'past_deadline'],
  warning: ['retrying', 'interrupted', 'cancelled', 'cutover', 'draining', 'drained', 'deleting', 'placing', 'warning', 'blocked', 'partial'],
  running: ['running', 'claimed'],
};

/** Returns the CSS class for a state, outcome or severity. */
export const getStatusClass = status => Object.keys(statusesByClass).find(name => statusesByClass[name].includes(status)) ?? 'neutral';

export const renderBadge = status => h('span.badge', {class: getStatusClass(status)}, status.replace('_', ' '));
export const renderTag = text => h('span.tag', text);
export const renderMuted = (...text) => h('span.muted', ...text);
export const renderNotice = (statusClass, ...content) =>
  h('div.notice', {class: statusClass, role: statusClass === 'error' && 'alert'}, ...content);
export const renderButton = (label, onclick, props = {}) => h('button', {type: 'button', onclick, ...props}, label);

export const renderData = data => Object.keys(data ?? {}).length > 0 && h('code.multiline', formatData(data));

export const buildHref = (page, query = {}) => `#/${page}${buildQueryString(query)}`;
export const renderJobLink = name => h('a.name', {href: buildHref('job', {name}), title: name}, name);
export const renderNodeLink = id => id ? h('a.node', {href: buildHref('nodes', {id}), title: id}, getNodeName(id)) : renderMuted('none');

const renderTimeElement = (time, format) =>
  time ? h('time', {datetime: time, title: `${formatTimestamp(time)} ${getZoneName()}`}, format(time)) : renderMuted('–');
export const renderTime = time => renderTimeElement(time, formatShortTime);
export const renderRelativeTime = time => renderTimeElement(time, formatRelativeTime);

export function renderCard(title, headerContent, ...content) {
  return h('section.card', {key: title, 'aria-label': title}, h('header', h('h2', title), headerContent), ...content);
}

export const renderEmptyState = (title, hint, ...children) => h('div.empty', h('h3', title), h('p', hint), ...children);

export function renderTable(headings, rows) {
  // A narrow screen has no header row, and shows data-label before each cell.
  for (const row of rows) row.children.filter(Boolean).forEach((cell, i) => { cell.props['data-label'] = headings[i]; });
  return h('div.scroll', h('table.list', h('thead', h('tr', headings.map(text => h('th', {scope: 'col'}, text)))), h('tbody', rows)));
}

/** Renders [term, value] pairs, omitting those with an empty value. */
export const renderDefinitionList = pairs =>
  h('dl.definition-list', pairs.filter(([, value]) => value).map(([term, value]) => [h('dt', term), h('dd', value)]));

export function renderTabs(label, tabs) {
  return h('nav.tabs', {'aria-label': label},
    tabs.map(([text, href, isCurrent]) => h('a', {key: href, href, 'aria-current': isCurrent && 'true'}, text)));
}

export const renderFinding = ({severity, text, advice}) =>
  renderNotice(getStatusClass(severity), localizeTimes(text), advice && renderMuted(` ${localizeTimes(advice)}`));

/** Merges changes into the route's query, without adding a browser history entry. */
export function setQuery(changes) {
  const [page, query] = location.hash.slice(2).split('?');
  history.replaceState(null, '', buildHref(page, {...Object.fromEntries(new URLSearchParams(query)), ...changes}));
  dispatchEvent(new HashChangeEvent('hashchange'));
}

/** Renders a search input bound to query[name]. Input resets offset and cursor. */
export function renderFilterInput(name, query, label, props = {}) {
  // The response to an earlier keystroke must not overwrite the focused input's value.
  const focusedInput = document.activeElement?.name === name && document.activeElement;
  return h('input', {
    key: name, name, type: 'search', placeholder: label, 'aria-label': label, autocomplete: 'off',
    value: focusedInput ? focusedInput.value : query[name] ?? '',
    oninput: event => setQuery({[name]: event.target.value, offset: '', cursor: '', previous: ''}), ...props,
  });
}

export function renderPager(offset, pageSize, totalCount) {
  const renderPageButton = (label, targetOffset, disabled) =>
    renderButton(label, () => setQuery({offset: Math.max(targetOffset, 0) || ''}), {disabled});
  return (totalCount > pageSize || offset > 0) && h('div.row.align-end',
    h('span.num', `${offset < totalCount ? `${formatNumber(offset + 1)}–${formatNumber(Math.min(offset + pageSize, totalCount))}` : 'None'} of ${formatNumber(totalCount)}`),
    renderPageButton('Previous', Math.min(offset - pageSize, Math.floor((totalCount - 1) / pageSize) * pageSize), offset === 0),
    renderPageButton('Next', offset + pageSize, offset + pageSize >= totalCount));
}

export const firstPage = {cursor: '', previous: ''};

/** Renders the links to adjacent pages. query.previous holds the cursors of the pages between the first and this one. */
export function renderCursorPager(page, query, nextCursor, [orderText, firstLabel, previousLabel, nextLabel]) {
  const cursors = query.previous?.split(',') ?? [];
  const renderLink = (label, changes) => h('a.button', {key: label, href: buildHref(page, {...query, ...changes})}, label);
  return h('footer', renderMuted(orderText), h('div.row.align-end',
    query.cursor && [renderLink(firstLabel, firstPage), renderLink(previousLabel, {cursor: cursors.at(-1), previous: cursors.slice(0, -1).join()})],
    nextCursor && renderLink(nextLabel, {cursor: nextCursor, previous: [...cursors, query.cursor].filter(Boolean).join()})));
}

export function showToast(statusClass, text) {
  const element = document.getElementById('toasts').appendChild(document.createElement('div'));
  render(element, renderNotice(statusClass, text));
  setTimeout(() => element.remove(), statusClass === 'error' ? 12000 : 5000);
}

/** Reloads the current page's data. */
export const refreshPage = () => dispatchEvent(new Event('refresh'));

/** Renders the current page again, from the data that it has. */
export const redrawPage = () => dispatchEvent(new Event('redraw'));

/**
 * Wraps a request that is slow in a large namespace. The returned function calls load at most every maxAgeMs, and returns the
 * latest result, if any, without waiting. Each new result refreshes the page.
 */
export function newBackgroundLoader(load, maxAgeMs) {
  const retryDelayMs = 2000;
  let result, expiresAt = 0;
  return () => {
    if (Date.now() < expiresAt) return result;
    if (Date.now() > expiresAt + maxAgeMs) result = undefined; // the page was not open, so it may be far out of date
    expiresAt = Infinity;
    captureError(load()).then(response => {
      [result, expiresAt] = [response, Date.now() + (response.error ? retryDelayMs : maxAgeMs)];
      refreshPage();
    });
    return result;
  };
}
