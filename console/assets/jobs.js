// The Jobs page. The server filters and paginates the list.
import {confirmSetGroupPaused} from './actions.js';
import {canWrite, get} from './api.js';
import {renderJobBadges} from './attention.js';
import {h} from './dom.js';
import {openCreateDialog} from './edit.js';
import {capitalize, formatNumber, getNodeName, localizeTimes} from './format.js';
import {
  buildHref, getStatusClass, renderButton, renderEmptyState, renderFilterInput, renderJobLink, renderMuted, renderPager,
  renderRelativeTime, renderTable, renderTabs,
} from './widgets.js';

const pageSize = 50;

// The states that have no tab of their own, since the "Need attention" tab covers them.
const unhealthyStates = ['damaged', 'quarantined', 'stuck', 'overdue', 'no_node', 'no_upstream', 'failing', 'incomplete', 'past_deadline'];

export const renderNoJobs = () => renderEmptyState('No jobs yet',
  'Jobs appear here as soon as a node that registers them joins this namespace. To try one without writing Go, put this in jobs.yaml and run shardcron dev --file jobs.yaml.',
  h('pre', 'jobs:\n  - name: hello\n    cron: "*/5 * * * * ?"\n    shards: 3\n    script: ["echo", "hello"]'));

const sumCounts = counts => Object.values(counts).reduce((sum, count) => sum + count, 0);

// The OK tab leaves out a job whose state is ok while it is past its deadline.
const buildStateFilter = state => ({attention: {attention: true}, ok: {state, attention: 'false'}})[state] ?? {state};

const loadPage = ({search, state, group, node, offset}) =>
  get('jobs', {search, ...buildStateFilter(state), group, node, offset, limit: pageSize});

function renderJobRow(job) {
  const {last} = job, stateDetail = job.summary !== job.state.replace('_', ' ') && job.summary;
  return h('tr', {key: job.name, 'data-row': true},
    h('td', renderJobLink(job.name)), h('td', renderJobBadges(job)),
    h('td.wide.muted', {title: job.description}, localizeTimes(job.problem || stateDetail || '') || job.description),
    h('td', job.group && h('a.tag', {href: buildHref('jobs', {group: job.group})}, job.group)),
    h('td', h('code.name.plain', {title: job.schedule}, localizeTimes(job.schedule) || '–'), job.overridden && h('div.muted', 'overridden')),
    h('td.num', formatNumber(job.shards)),
    h('td', last ? [last.outcome !== 'succeeded' && h('span.status-text', {class: getStatusClass(last.outcome)}, `${last.outcome} `),
      renderRelativeTime(last.scheduled)] : renderMuted('never')),
    h('td', renderRelativeTime(job.next)));
}

function renderPage({items, total, states, attention_states: unhealthyCounts}, query) {
  const countJobs = state => (states[state] ?? 0) - (state === 'ok' ? unhealthyCounts.ok ?? 0 : 0);
  const buildTab = (text, state, jobCount) =>
    [[text, ' ', h('span.num.muted', formatNumber(jobCount))], buildHref('jobs', {...query, state, offset: ''}), query.state === state];
  const otherStates = Object.keys({running: 0, paused: 0, ...states}).filter(state => !unhealthyStates.includes(state));
  const scopeTitle = query.group ? `Jobs of the group ${query.group}` : query.node && `Jobs on ${getNodeName(query.node)}`;
  const isFiltered = scopeTitle || query.search || query.state || query.offset;
  return [
    h('div.heading', {key: 'heading'},
      h('div.row', h('h1', scopeTitle || 'Jobs'), scopeTitle && h('a', {href: buildHref('jobs')}, 'Show all')),
      canWrite() && h('div.row',
        query.group && [renderButton('Pause group', () => confirmSetGroupPaused(query.group, true)),
          renderButton('Resume group', () => confirmSetGroupPaused(query.group, false))],
        renderButton('New job', openCreateDialog, {key: 'new', class: 'primary'}))),
    h('section.card',
      h('header', renderTabs('States', [buildTab('All', undefined, sumCounts(states)),
        buildTab('Need attention', 'attention', sumCounts(unhealthyCounts)),
        ...otherStates.map(state => buildTab(state === 'ok' ? 'OK' : capitalize(state.replace('_', ' ')), state, countJobs(state)))]),
      renderFilterInput('search', query, 'Search name, group or description')),
      items.length ? renderTable(['Name', 'State', '', 'Group', 'Schedule', 'Shards', 'Last tick', 'Next'], items.map(renderJobRow)) :
        isFiltered ? renderEmptyState('No job matches', 'Try fewer words, or another state.',
          h('a', {href: buildHref('jobs')}, 'Show all jobs')) : renderNoJobs(),
      h('footer', renderPager(Number(query.offset ?? 0), pageSize, total))),
  ];
}

export const jobsPage = {title: 'Jobs', section: 'jobs', load: loadPage, render: renderPage, pagingKey: 'offset'};
