// The Queues page: the depth, lateness and failures of each task queue.
import {get} from './api.js';
import {renderJobBadges} from './attention.js';
import {h} from './dom.js';
import {formatDuration, formatNumber} from './format.js';
import {buildHref, renderEmptyState, renderPager, renderTable} from './widgets.js';

const pageSize = 50;

export const formatLateness = queue => queue.backlog > 0 ? formatDuration(queue.lateness_ns / 1e6) : 'none';

/** Renders the state of queue. Its unresolved runs are its failed tasks, which are shown separately. */
export const renderQueueBadges = queue => renderJobBadges({...queue, unresolved: 0});

const renderQueueRow = queue => h('tr', {key: queue.name, 'data-row': true},
  h('td', h('a.name', {href: buildHref('queue', {name: queue.name})}, queue.name)), h('td', renderQueueBadges(queue)),
  h('td.wide.muted', {title: queue.description}, queue.problem ?? queue.description),
  h('td.num', formatNumber(queue.depth)), h('td.num', formatNumber(queue.backlog)), h('td.num', formatLateness(queue)),
  h('td.num', queue.failed > 0 ?
    h('a.status-text.error', {href: buildHref('queue', {name: queue.name, state: 'failed'})}, formatNumber(queue.failed)) : '0'));

function renderPage(queues, query) {
  const offset = Number(query.offset ?? 0);
  return [
    h('div.heading', {key: 'heading'}, h('h1', 'Queues')),
    h('section.card', queues.length ? [
      renderTable(['Name', 'State', '', 'Depth', 'Backlog', 'Lateness', 'Failed'], queues.slice(offset, offset + pageSize).map(renderQueueRow)),
      h('footer', 'Depth counts the pending tasks. The backlog is those that are due and have not started, and lateness is how long the oldest has been due.',
        renderPager(offset, pageSize, queues.length)),
    ] : renderEmptyState('No queues yet', 'A queue appears here once a node that calls RegisterQueue, or has queues in its jobs file, joins this namespace.')),
  ];
}

export const queuesPage = {title: 'Queues', section: 'queues', load: () => get('queues'), render: renderPage, pagingKey: 'offset'};
