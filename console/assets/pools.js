// The Pools page: the runs that hold or wait for each pool's permits.
import {get} from './api.js';
import {h} from './dom.js';
import {capitalize, describeShard, formatCount, formatNumber} from './format.js';
import {renderPipelineTabs} from './pipelines.js';
import {
  renderEmptyState, renderFilterInput, renderJobLink, renderMuted, renderNodeLink, renderNotice, renderPager, renderRelativeTime, renderTable,
} from './widgets.js';

const pageSize = 20, maxPermitCount = 50, maxJobCount = 10;

const renderPermitRow = (permit, stateText, statusClass) => h('tr', {key: permit.key, 'data-row': true},
  h('td', renderJobLink(permit.job)), h('td', h('span.badge', {class: statusClass}, stateText)), h('td', capitalize(describeShard(permit.shard))),
  h('td', renderNodeLink(permit.node)), h('td', renderRelativeTime(permit.requested)), h('td.wide', {title: permit.key}, h('code.muted', permit.key)));

function renderPoolCard({name, limit, jobs, holders, waiters}) {
  const rows = [
    ...holders.slice(0, maxPermitCount).map(permit => renderPermitRow(permit, 'holds a permit', 'running')),
    ...waiters.slice(0, maxPermitCount).map((permit, i) => renderPermitRow(permit, `waits, no. ${i + 1}`, 'warning')),
  ];
  const omittedCount = holders.length + waiters.length - rows.length;
  return h('section.card.pool', {key: name},
    h('header', h('h2.name', name), h('span.num', `${formatNumber(holders.length)} of ${formatCount(limit, 'permit')} held, ${formatNumber(waiters.length)} waiting`)),
    jobs.some(job => job.limit !== limit) && h('div.padded', renderNotice('warning', 'Its jobs disagree on the limit, so the lowest applies.')),
    rows.length > 0 && renderTable(['Job', 'State', '', 'Node', 'Requested', 'Key'], rows),
    h('footer', omittedCount > 0 && h('span', `${formatCount(omittedCount, 'further run')} not listed.`), jobs.length > 0 && 'Used by',
      jobs.slice(0, maxJobCount).map(job => h('span', renderJobLink(job.name), job.limit !== limit && ` (limit ${job.limit})`)),
      jobs.length > maxJobCount && renderMuted(`and ${formatNumber(jobs.length - maxJobCount)} more`)));
}

function renderPage(pools, query) {
  const offset = Number(query.offset ?? 0), matches = pools.filter(pool => pool.name.toLowerCase().includes(query.search?.trim().toLowerCase() ?? ''));
  return [
    h('div.heading', {key: 'heading'}, h('h1', 'Pools')),
    h('div.heading', {key: 'tabs'}, renderPipelineTabs('pools'), renderFilterInput('search', query, "Search a pool's name")),
    matches.length ? matches.slice(offset, offset + pageSize).map(renderPoolCard) : h('div.card',
      renderEmptyState(pools.length ? 'No pool matches' : 'No pools yet', 'A pool limits the runs in flight of all the jobs that name it.')),
    renderPager(offset, pageSize, matches.length),
  ];
}

export const poolsPage = {title: 'Pools', section: 'pipelines', load: () => get('pools'), render: renderPage, pagingKey: 'offset'};
