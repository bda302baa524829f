// The Overview page: what is unresolved, then every other fault, the last day's skipped runs, and what runs now and next.
import {confirmInterrupt, resumeJob} from './actions.js';
import {canWrite, captureError, get, session} from './api.js';
import {describeDeadlineMiss, renderJobBadges, renderRunActivity} from './attention.js';
import {h} from './dom.js';
import {capitalize, describeShard, describeShards, formatCount, formatNumber, formatShardName, formatShortTime, localizeTimes} from './format.js';
import {renderDroppedNotice} from './history.js';
import {renderNoJobs} from './jobs.js';
import {loadUnresolved, renderUnresolvedCard} from './unresolved.js';
import {
  buildHref, newBackgroundLoader, renderButton, renderCard, renderFinding, renderJobLink, renderMuted, renderNotice, renderRelativeTime,
} from './widgets.js';

// This is a second read of the whole namespace, so it is repeated less often than the page's, and the page does not wait for it.
const loadSkips = newBackgroundLoader(() => get('skipped'), 10000);

async function loadPage(query) {
  const [overview, unresolved, running, dropped, skips] = await Promise.all([
    get('overview'), loadUnresolved(query), get('running', {limit: 6}), session.history && captureError(get('history/dropped')), loadSkips(),
  ]);
  return {overview, unresolved, running, dropped, skips};
}

/** Renders a card for a sample of the overview, unless it is empty. renderItem returns a row's text and its button. */
function renderSampleCard(title, {items, total}, renderItem) {
  return total > 0 && renderCard(title, renderMuted(total > items.length ? `${items.length} of ${formatNumber(total)}` : formatNumber(total)),
    h('div.items', items.map(item => {
      const [heading, text, button] = renderItem(item);
      return h('div.item', {'data-row': true}, h('div', h('div.row', heading), h('p.clamp.muted', text)), button);
    })));
}

const renderJobHeading = job => [renderJobLink(job.name), renderJobBadges(job)];
const renderJobButton = (label, query) => h('a.button', {href: buildHref('job', query)}, label);

const renderFaultCards = overview => [
  renderSampleCard('Stuck runs', overview.stuck, run => [
    [renderJobLink(run.job), renderRunActivity(run)],
    `${capitalize(describeShard(run.shard))}, tick of ${formatShortTime(run.scheduled)}, stuck since ${formatShortTime(run.stuck_since)}.` +
      (run.ignores_cancellation ? ' Its handler ignores its cancellation.' : ''),
    canWrite() && !run.ignores_cancellation && renderButton('Interrupt', () => confirmInterrupt(run.job, run.key))]),
  renderSampleCard('Missed deadlines', overview.missed_deadlines, job => [renderJobHeading(job),
    job.past_deadline ? describeDeadlineMiss(job) : `The tick of ${formatShortTime(job.deadline_missed)} was not complete at its deadline.`,
    renderJobButton('See the tick', {name: job.name, until: job.deadline_missed})]),
  renderSampleCard('Quarantined shards', overview.quarantined, job => [renderJobHeading(job),
    `The runs of ${describeShards(job.quarantined)} kept dying with their node. Deploy a fix, or resume the job.`,
    canWrite() && renderButton('Resume', () => resumeJob(job.name))]),
  renderSampleCard('Not running as defined', overview.impaired, job =>
    [renderJobHeading(job), localizeTimes(capitalize(job.problem ?? job.summary)), renderJobButton('See why', {name: job.name})]),
];

const renderSkipsCard = skips => renderSampleCard('Skipped in the last day', skips.jobs, ({job, count, latest}) => [
  [renderJobLink(job), renderMuted(formatCount(count, 'run'))],
  `Latest: ${describeShards(latest.shards)} ${latest.outcome} at ${formatShortTime(latest.to)}${latest.reason ? `: ${latest.reason}` : ''}`,
  renderJobButton('See the ticks', {name: job, until: latest.to})]);

/** Renders the verdict of a cluster without unresolved runs. It is "All is well" only if every check is known to have passed. */
function renderVerdict({overview, skips}, isStale) {
  const {states} = overview, transitionCount = (states.placing ?? 0) + (states.cutover ?? 0);
  const hasFault = overview.attention_total > 0 || overview.warnings || !overview.leader ||
    [overview.stuck, overview.missed_deadlines, overview.quarantined, overview.impaired].some(({total}) => total > 0);
  const remarks = [
    hasFault && 'There are other faults, listed here.', overview.nodes > 0 && !overview.leader && 'No node is the leader.',
    overview.jobs_with_pauses > 0 && `Paused, wholly or partly: ${formatCount(overview.jobs_with_pauses, 'job')}.`,
    transitionCount > 0 && `Waiting for shards to move: ${formatCount(transitionCount, 'job')}.`,
    !skips ? 'Checking for skipped runs…' : skips.error ? 'Skipped runs cannot be read.' :
      skips.count > 0 && `Skipped in the last day: ${formatCount(skips.count, 'run')}.`,
  ].filter(Boolean);
  const [statusClass, title, text] = isStale ? ['warning', 'The present state is not known', 'This page is not updating.'] :
    states.damaged ? ['error', 'Unresolved runs are not known', `The records of ${formatCount(states.damaged, 'job')} cannot be read.`] :
      remarks.length ? [hasFault ? 'warning' : 'neutral', 'No run is unresolved', remarks.join(' ')] :
        ['success', 'All is well', 'No run is unresolved, stuck, overdue or past its deadline, and none was skipped in the last day.'];
  return h('div.verdict', {key: 'verdict'}, renderNotice(statusClass, h('h2.status-text', title), text));
}

function renderSidebar({overview, running}) {
  const renderTile = (label, value, href, statusClass) =>
    h('a.card.tile', {href, class: statusClass}, label, h('b.num', formatNumber(value)));
  const renderList = (items, emptyText) => items.length ? h('div.items.compact', items) : h('p.padded.muted', emptyText);
  return [
    h('div.tiles', {key: 'tiles'},
      renderTile('Need attention', overview.attention_total, buildHref('jobs', {state: 'attention'}), overview.attention_total > 0 && 'error'),
      renderTile('Runs in flight', running.total, buildHref('jobs', {state: 'running'})),
      renderTile('Paused jobs', overview.states.paused ?? 0, buildHref('jobs', {state: 'paused'})),
      renderTile('Jobs', overview.jobs, buildHref('jobs')), renderTile('Shards', overview.shards, buildHref('nodes')),
      renderTile('Nodes', overview.nodes, buildHref('nodes'))),
    renderCard('Running now', running.total > running.items.length && renderMuted(`${running.items.length} of ${formatNumber(running.total)}`),
      renderList(running.items.map(run => h('div.item', {key: run.key},
        h('div', h('div', renderJobLink(run.job), renderMuted(` shard ${formatShardName(run.shard)}`)), renderRunActivity(run)),
        renderMuted(renderRelativeTime(run.scheduled)))), 'Nothing is running.')),
    renderCard('Next to fire', null,
      renderList(overview.upcoming.map(job => h('div.item', {key: job.name}, h('div', renderJobLink(job.name)),
        renderMuted(renderRelativeTime(job.next)))), 'Nothing is scheduled.')),
  ];
}

function renderPage(data, query, isStale) {
  const {overview, unresolved, dropped, skips} = data;
  return [
    h('div.heading', {key: 'heading'}, h('h1', 'Overview')),
    overview.nodes === 0 && overview.jobs > 0 &&
      renderNotice('error', 'No node is up, so nothing runs. The jobs keep their progress and resume when one joins.'),
    overview.warnings?.map(renderFinding),
    h('div.columns', {key: 'columns'},
      h('div.stack',
        overview.jobs === 0 ? h('div.card', renderNoJobs()) :
          overview.unresolved > 0 ? renderUnresolvedCard(overview, unresolved, query) : renderVerdict(data, isStale),
        renderFaultCards(overview), skips?.error ? renderNotice('warning', `Skipped runs are not known. ${skips.error}`) : skips && renderSkipsCard(skips),
        renderDroppedNotice(dropped)),
      h('div.stack', renderSidebar(data))),
  ];
}

export const overviewPage = {title: 'Overview', section: '', load: loadPage, render: renderPage};
