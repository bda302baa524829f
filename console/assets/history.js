// The History page: runs and shard moves, filtered and paginated by the database.
import {captureError, get, session} from './api.js';
import {renderSelect} from './dialog.js';
import {h} from './dom.js';
import {formatCount, formatShardName, formatShortTime, formatTimestamp, parseDateTimeInput} from './format.js';
import {failureOutcomes, renderRunsTable} from './runs.js';
import {
  buildHref, firstPage, renderButton, renderCursorPager, renderEmptyState, renderFilterInput, renderJobLink, renderNodeLink, renderNotice,
  renderTable, renderTabs, renderTime, setQuery,
} from './widgets.js';

const outcomeOptions = [['', 'Any outcome'], ['failures', 'Any failure'],
  ...['succeeded', 'failed', 'retrying', 'running', 'lost', 'abandoned', 'interrupted', 'cancelled', 'yielded', 'skipped',
    'coalesced'].map(outcome => [outcome, outcome])];

const maxListedMissingRanges = 3;

function formatMissingRange({node, from, to, count, reason}) {
  const range = `from ${from ? formatShortTime(from) : 'an unknown time'} to ${to ? formatShortTime(to) : 'now'}`;
  return `${count ? formatCount(count, 'record') : 'Records'} of node ${node} ${range}: ${reason}.`;
}

export function renderDroppedNotice(dropped) {
  const ranges = dropped?.missing_ranges ?? [];
  return ranges.length > 0 && renderNotice('warning', [
    `The history may be incomplete in ${formatCount(ranges.length, 'time range')}.`, ...ranges.slice(0, maxListedMissingRanges).map(formatMissingRange),
  ].join(' '));
}

async function loadPage({show, job, shard, node, tick, outcome, since, until, cursor}) {
  if (!session.history) return {};
  const filter = {job: job?.trim(), shard: {before: -1, after: -2}[shard] ?? shard?.trim(), node: node?.trim(), since, until, cursor};
  const [page, dropped] = await Promise.all([
    show === 'moves' ? get('history/moves', filter) :
      get('history/runs', {...filter, tick, outcome: outcome === 'failures' ? failureOutcomes : outcome}),
    get('history/dropped'),
  ].map(captureError));
  return {page, dropped};
}

function renderMovesTable(moves) {
  return renderTable(['Job', 'Time', 'Shard', 'From', 'To', 'Reason', 'Fence'], moves.map(move => h('tr', {key: move.id, 'data-row': true},
    h('td', renderJobLink(move.job)), h('td', renderTime(move.time)), h('td.num', formatShardName(move.shard)),
    h('td', renderNodeLink(move.from)), h('td', renderNodeLink(move.to)),
    h('td.wide', move.reason), h('td.num', move.fence))));
}

function renderFilters(query) {
  const setFilter = changes => setQuery({...changes, ...firstPage});
  const renderTimeFilter = (name, label) => {
    const value = Date.parse(query[name]) ? formatTimestamp(query[name]).slice(0, 16).replace(' ', 'T') : '';
    return h('label.row.muted', {key: name}, label, h('input', {
      name, value, type: 'datetime-local', max: '9999-01-01T00:00',
      onblur: ({target}) => target.value !== value && setFilter({[name]: target.value && parseDateTimeInput(target.value)}),
      onkeydown: event => event.key === 'Enter' && event.target.blur(),
    }));
  };
  return h('div.row',
    query.tick && renderButton(`Tick ${query.tick} ×`, () => setFilter({tick: ''}), {key: 'tick', title: 'Remove this filter'}),
    renderFilterInput('job', query, "Exact job name", {class: 'medium'}), renderFilterInput('shard', query, 'Shard', {class: 'narrow'}),
    renderFilterInput('node', query, "A node's name or id", {class: 'medium'}),
    query.show !== 'moves' && renderSelect('outcome', query.outcome ?? '', outcomeOptions,
      {'aria-label': 'Outcome', onchange: event => setFilter({outcome: event.target.value})}),
    renderTimeFilter('since', 'since'), renderTimeFilter('until', 'before'));
}

function renderPage({page, dropped}, query) {
  const heading = h('div.heading', {key: 'heading'}, h('h1', 'History'));
  if (!page) {
    return [heading, h('div.card', renderEmptyState('No history database is connected',
      "Each job's page still shows its recent ticks and errors, from etcd. For output, durations and older runs, have the nodes record their history in SQLite, PostgreSQL or MySQL, and give the console the same database.",
      h('a', {href: buildHref('jobs')}, 'Go to the jobs')))];
  }
  const isMovesTab = query.show === 'moves', isFiltered = Object.keys(query).some(name => name !== 'show');
  const buildTab = (text, show) => [text, buildHref('history', {...query, show, ...firstPage}), query.show === show];
  const emptyState = isFiltered ? renderEmptyState('Nothing matches', "A job or node name must match exactly.",
    h('a', {href: buildHref('history', {show: query.show})}, 'Clear the filters')) :
    renderEmptyState('Nothing is recorded yet',
      'Records appear a moment after they happen, if the nodes write their history to this database.');
  return [heading, renderDroppedNotice(dropped), h('section.card',
    h('header', renderTabs('Records', [buildTab('Runs', undefined), buildTab('Shard moves', 'moves')]), renderFilters(query)),
    page.error ? h('div.padded', renderNotice('error', page.error)) :
      page.items.length ? (isMovesTab ? renderMovesTable : renderRunsTable)(page.items) : emptyState,
    (page.next || query.cursor) && renderCursorPager('history', query, page.next, ['Latest first', 'Latest', 'Newer', 'Older']))];
}

export const historyPage = {title: 'History', section: 'history', load: loadPage, render: renderPage, pagingKey: 'cursor'};
