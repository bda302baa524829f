// The Pipelines page: each set of connected jobs, with the outcomes of their latest ticks.
import {get} from './api.js';
import {h} from './dom.js';
import {formatNumber} from './format.js';
import {newNeighborSearch} from './graph.js';
import {buildHref, getStatusClass, renderEmptyState, renderFilterInput, renderPager, renderTable, renderTabs} from './widgets.js';

const pageSize = 50, maxListedNameCount = 8;

export const renderPipelineTabs = currentPage => renderTabs('Pipelines and pools',
  [['Pipelines', 'pipelines'], ['Pools', 'pools']].map(([text, page]) => [text, buildHref(page), page === currentPage]));

/** Splits jobs, which are in dependency order, into connected sets. root is the job that supplies the ticks of a set's last job. */
function groupPipelines(jobs) {
  const listConnected = newNeighborSearch(jobs), pipelinesByJob = new Map();
  for (const job of jobs) {
    if (!pipelinesByJob.has(job.name)) {
      const members = [];
      for (const name of listConnected(job.name)) pipelinesByJob.set(name, members);
    }
    pipelinesByJob.get(job.name).push(job);
  }
  return [...new Set(pipelinesByJob.values())].map(members => ({
    members, // a job that does not exist has neither shards nor a tick
    root: members.reduceRight((root, job) => job.name === root.depends_on && (job.shards || job.tick) ? job : root),
  }));
}

function renderPipelineRow({root, members}) {
  const names = members.slice(0, maxListedNameCount).map(job => job.name).join(', ') + (members.length > maxListedNameCount ? ', …' : '');
  const blockedJob = members.find(job => job.outcome === 'blocked');
  return h('tr', {key: root.name, 'data-row': true},
    h('td', h('a.name', {href: buildHref('pipeline', {name: root.name, job: blockedJob?.name})}, root.name)),
    h('td', h('span.badges', [...Map.groupBy(members, job => job.outcome)].map(([outcome, jobs]) =>
      h('span.badge', {class: getStatusClass(outcome)}, `${formatNumber(jobs.length)} ${outcome}`)))),
    h('td.num', formatNumber(members.length)), h('td.wide.muted', {title: names}, names));
}

function renderPage(pipelines, query) {
  const offset = Number(query.offset ?? 0), searchText = query.search?.trim().toLowerCase() ?? '';
  const matches = pipelines.filter(({members}) => members.some(job => job.name.toLowerCase().includes(searchText)));
  return [
    h('div.heading', {key: 'heading'}, h('h1', 'Pipelines')),
    h('section.card', h('header', renderPipelineTabs('pipelines'), renderFilterInput('search', query, "Search a job's name")),
      matches.length ? renderTable(['Pipeline', 'Latest ticks', 'Jobs', ''], matches.slice(offset, offset + pageSize).map(renderPipelineRow)) :
        pipelines.length ? renderEmptyState('No pipeline matches', 'No job of a pipeline has that text in its name.') :
          renderEmptyState('No pipelines yet', 'A job that names another in depends_on or wait_for forms a pipeline with it.'),
      h('footer', renderPager(offset, pageSize, matches.length))),
  ];
}

export const pipelinesPage = {
  title: 'Pipelines', section: 'pipelines', load: async () => groupPipelines((await get('pipeline')).jobs), render: renderPage, pagingKey: 'offset',
};
