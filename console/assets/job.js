// The Job page: findings, the grid, and the job's schedule and settings.
import {
  confirmDeleteJob, confirmInterrupt, confirmPause, confirmResetOverride, confirmWithdraw, describeScope, openTriggerDialog, resumeJob,
} from './actions.js';
import {canWrite, captureError, get, getServerTime, session} from './api.js';
import {describeDeadlineMiss, isWholePause, renderFailingNode, renderJobBadges, renderRunActivity} from './attention.js';
import {h} from './dom.js';
import {renderDurationsCard} from './durations.js';
import {openEditDialog} from './edit.js';
import {capitalize, describeShard, describeShards, formatCount, formatNumber, formatTickTime, getNodeName, getZoneName} from './format.js';
import {buildGridQuery, getTickCount, renderGridCard} from './grid.js';
import {openBackfillDialog} from './rerun.js';
import {openRunDialog} from './run_dialog.js';
import {failureOutcomes, fetchFullReason, formatOutcomeCounts, openTickDialog, renderRerunFailedButton, renderRunsTable} from './runs.js';
import {applyOverride, listDifferences} from './settings.js';
import {loadRanges, renderJobUnresolvedCard} from './unresolved.js';
import {formatGoDuration} from './values.js';
import {
  buildHref, newBackgroundLoader, renderBadge, renderButton, renderCard, renderData, renderDefinitionList, renderFinding, renderJobLink,
  renderMuted, renderNotice, renderRelativeTime, renderTable, renderTag, renderTime,
} from './widgets.js';

// This needs the server's read of the whole namespace, so the page does not wait for it.
const loadNodes = newBackgroundLoader(() => get('nodes', {holds: 0}), 10000);

async function loadPage(query) {
  const {name = ''} = query, readAt = new Date(getServerTime()).toISOString();
  const job = await get('jobs/-', {name, brief: true});
  if (job.queue) { // a queue has no ticks, and lists link to it as to any job
    location.replace(buildHref('queue', {name}));
    return undefined;
  }
  const [grid, explanation, durations, failedRuns, running, ranges, nodes] = await Promise.all([
    get('jobs/-/grid', {name, ...buildGridQuery(query, job.shards)}), get('jobs/-/why', {name, brief: true}),
    session.history && captureError(get('jobs/-/durations', {name, ticks: getTickCount(job.shards)})),
    session.history && captureError(get('history/runs', {job: name, outcome: failureOutcomes, limit: 5})),
    job.running > 0 && get('running', {job: name, limit: 8}), job.unresolved > 0 && loadRanges(name),
    job.state === 'failing' && loadNodes(),
  ]);
  const failedTick = (job.unresolved > 0 || job.state === 'failing') && grid.ticks.findLast(tick => tick.failed);
  const failingNodes = (nodes?.items ?? []).filter(node => node.failing?.jobs.includes(name));
  const reason = await fetchFullReason(failedTick?.first);
  return {job, readAt, grid, explanation, durations, failedRuns, running, ranges, failingNodes, failedTick, reason};
}

const isJobPaused = job => job.pauses?.some(isWholePause);

function renderActions(job) {
  return canWrite(job) && h('div.row',
    job.running > 0 && renderButton('Interrupt', () => confirmInterrupt(job.name), {key: 'interrupt'}),
    !job.declared && renderButton('Delete', () => confirmDeleteJob(job), {key: 'delete'}),
    job.triggers.length > 0 && renderButton('Backfill', () => openBackfillDialog(job), {key: 'backfill'}),
    renderButton('Edit', () => openEditDialog(job), {key: 'edit', 'data-key': 'e'}),
    job.quarantined && !isJobPaused(job) && renderButton('End quarantine', () => resumeJob(job.name), {key: 'quarantine'}),
    renderButton(isJobPaused(job) ? 'Resume' : 'Pause', () => (isJobPaused(job) ? resumeJob : confirmPause)(job.name),
      {key: 'pause', 'data-key': 'p'}),
    renderButton('Trigger', () => openTriggerDialog(job), {key: 'trigger', class: 'primary', 'data-key': 't'}));
}

/** Renders the failed shards of failedTick, the reason, and a rerun button. */
function renderFailureBanner({job, grid, failedTick, reason}) {
  const row = failedTick.failed.length === 1 && grid.rows.find(candidate => candidate.shard === failedTick.failed[0]);
  const openDetails = () => row ? openRunDialog(job.name, failedTick, row.shard) : openTickDialog(job, failedTick);
  const isPresentNode = Date.parse(failedTick.scheduled) >= Date.parse(row?.status?.node_joined);
  const shardLabel = isPresentNode ? `node ${getNodeName(row.status.node)}` : row?.status?.param;
  const earlierFailureCount = grid.ticks.filter(tick => tick.failed).length - 1;
  return renderNotice(job.state === 'failing' ? 'error' : 'warning', h('div.item',
    h('div',
      h('h2', capitalize(describeShards(failedTick.failed)), shardLabel && ` (${shardLabel})`,
        ` did not finish the tick of ${formatTickTime(failedTick)}`),
      h('p.clamp', `${capitalize(failedTick.first.outcome)}: `, h('code', reason ?? 'the reason is no longer known')),
      earlierFailureCount > 0 && renderMuted(`The grid has ${formatCount(earlierFailureCount, 'earlier tick')} with failures.`)),
    renderButton('Details', openDetails), renderRerunFailedButton(job, failedTick)));
}

/** Names the shards that skipped the grid's latest tick at which others succeeded. */
function renderSkipBanner(job, grid) {
  const tick = grid.ticks.findLast(({skipped, succeeded}) => succeeded > 0 && skipped?.some(shard => shard >= 0));
  return tick && renderNotice('neutral', h('div.item',
    h('div', `${capitalize(describeShards(tick.skipped))} skipped the tick of ${formatTickTime(tick)}.`),
    renderButton('Details', () => tick.skipped.length === 1 ? openRunDialog(job.name, tick, tick.skipped[0]) : openTickDialog(job, tick))));
}

function renderScheduleCard(job) {
  const renderTrigger = ({name, cron, description, paused, next}) => h('div.stack.tight', {key: name},
    job.triggers.length > 1 && h('div.row', h('h3', name), paused ? renderBadge('paused') :
      canWrite(job) && renderButton('Pause', () => confirmPause(job.name, {trigger: name}), {class: 'quiet align-end'})),
    h('p', description, ' ', cron && h('code.muted.num', cron)),
    h('ol.next-ticks', {class: paused && 'muted'}, next.slice(0, job.triggers.length > 1 ? 2 : 5)
      .map(time => h('li', renderTime(time), renderMuted(paused ? 'skipped' : renderRelativeTime(time))))),
    !next.length && renderMuted('It has no more ticks.'));
  const upstreamJob = job.definition.depends_on;
  return renderCard('Next fires', job.triggers.length > 0 && renderMuted(getZoneName()), h('div.items', job.triggers.map(renderTrigger),
    upstreamJob && h('p', 'After each successful tick of ', renderJobLink(upstreamJob)),
    !job.triggers.length && !upstreamJob && h('p.muted', 'It has no schedule, so it runs only on request.')));
}

function renderSettingsCard({definition, ...job}) {
  return renderCard('Settings', renderMuted(job.stored ? 'stored' : 'declared in code'), h('div.padded', renderDefinitionList([
    ['Handler', definition.handler], job.broadcast ? ['Broadcast', `to ${formatCount(job.shards, 'node')}`] : ['Shards', formatNumber(job.shards)],
    ['Time zone', definition.time_zone ?? 'UTC'],
    ['Parameter', definition.param && h('code.multiline', definition.param)], ['Data', renderData(definition.data)],
    ['Late ticks', definition.misfire ?? 'coalesce'],
    ['Delivery', definition.delivery ?? 'at-least-once'], ['Timeout', formatGoDuration(definition.timeout_ns)],
    ['Retries', definition.retry?.max], ['Deadline', formatGoDuration(definition.deadline_ns)],
    ['Failures', definition.resolve_on_success && 'resolved by the next success'],
    ['Spread', formatGoDuration(definition.spread_ns)], ['Runs per node', definition.max_concurrent], ['Strategy', definition.strategy],
    ['Selector', renderData(definition.selector)],
    ['Pool', definition.pool && [h('a', {href: buildHref('pools', {search: definition.pool.name})}, definition.pool.name), `, limit ${definition.pool.limit}`]],
    ['Waits for', definition.wait_for?.map(name => h('div', renderJobLink(name)))],
    ['Followed by', job.dependents?.map(name => h('div', renderJobLink(name)))],
    ['TTL after finished', formatGoDuration(definition.ttl_after_finished_ns)], ['Expires', job.expires && renderRelativeTime(job.expires)],
    ['Last success', job.last_success && renderRelativeTime(job.last_success)],
    ['Runs so far', formatOutcomeCounts(job.counts)],
  ])));
}

function renderOverrideCard(job) {
  const differences = listDifferences(job.origin, applyOverride(job));
  return renderCard('Override', canWrite(job) && renderButton('Reset', () => confirmResetOverride(job), {class: 'quiet'}), h('div.padded',
    differences.length ? renderDefinitionList(differences.map(({label, before, after}) =>
      [label, [h('del.muted', h('code', before || 'none')), ' → ', h('code', after || 'none')]])) :
        renderMuted('It currently matches the declared job.')));
}

function renderPausesCard(job) {
  return renderCard('Paused', null, h('div.items', job.pauses.map(pause => h('div.item',
    h('div', capitalize(describeScope(pause) || 'the whole job'), renderMuted(' since ', renderTime(pause.since))),
    canWrite(job) && renderButton('Resume', () => resumeJob(job.name, pause), {class: 'quiet'})))));
}

function renderRunningCard({items, total}) {
  const renderRun = run => h('div.item', {key: run.key},
    h('div', renderButton(capitalize(describeShard(run.shard)), () => openRunDialog(run.job, {...run, tick: run.key.split('/')[1]}, run.shard), {class: 'link'}),
      renderMuted(` · tick of ${formatTickTime(run)}`), run.started && renderMuted(' · started ', renderRelativeTime(run.started))),
    renderRunActivity(run));
  return renderCard('Running now', total > items.length && renderMuted(`${items.length} of ${formatNumber(total)}`),
    h('div.items.compact', items.map(renderRun)));
}

function renderRequestsCard(job) {
  const {name, requests} = job;
  const renderWithdrawButton = (label, id) => canWrite(job) && renderButton(label, () => confirmWithdraw(name, id), {class: 'quiet'});
  return renderCard('Open requests',
    h('div.row', renderMuted(formatCount(requests.length, 'request')),
      requests.some(request => !request.withdrawn) && renderWithdrawButton('Withdraw all')),
    h('div.long-list', renderTable(['Tick', 'Cause', 'Shards', 'Data', 'Created', ''], requests.map(request => h('tr', {key: request.id},
      h('td', formatTickTime(request)), h('td', request.cause), h('td', request.shards ? describeShards(request.shards) : 'all'),
      h('td.wide', renderData(request.data)), h('td', renderRelativeTime(request.created)),
      h('td.end', request.withdrawn ? renderMuted('withdrawn') : renderWithdrawButton('Withdraw', request.id)))))));
}

function renderPage(data, query) {
  const {job, readAt, grid, explanation, durations, failedRuns, running, ranges, failedTick} = data;
  const isRedundant = finding =>
    finding.severity === 'ok' || finding.topic === 'pause' && !isJobPaused(job) || (failedTick || ranges) && finding.topic === 'failures' ||
    job.past_deadline && finding.topic === 'deadline';
  const findings = explanation.findings.filter(finding => !isRedundant(finding));
  const notices = [
    ...findings.map(renderFinding), ...data.failingNodes.map(renderFailingNode),
    job.past_deadline && renderNotice('error', describeDeadlineMiss(job)),
    failedTick && renderFailureBanner(data), renderSkipBanner(job, grid),
  ].filter(Boolean);
  return [
    h('div.heading', {key: 'heading'},
      h('div', h('div.row', h('h1', job.name), renderJobBadges(job),
        job.group && h('a.tag', {href: buildHref('jobs', {group: job.group})}, job.group), job.overridden && renderTag('overridden'),
        (job.dependents || job.definition.depends_on) && h('a', {href: buildHref('pipeline', {name: job.name})}, 'Pipeline')),
        h('p.muted.clamp', job.description)),
      renderActions(job)),
    notices.length > 0 && h('div.stack.tight.findings', {key: 'findings'}, notices),
    h('div.columns', {key: 'columns'},
      h('div.stack', renderGridCard(job, grid, query), ranges && renderJobUnresolvedCard(job, ranges, readAt),
        running?.total > 0 && renderRunningCard(running),
        job.requests.length > 0 && renderRequestsCard(job),
        durations && renderDurationsCard(durations),
        failedRuns?.items?.length > 0 && renderCard('Latest failures', h('a', {href: buildHref('history', {job: job.name})}, 'All history'),
          renderRunsTable(failedRuns.items, {hasJobColumn: false}))),
      h('div.stack', job.pauses && renderPausesCard(job), renderScheduleCard(job), job.overridden && renderOverrideCard(job),
        renderSettingsCard(job))),
  ];
}

export const jobPage = {title: 'Job', section: 'jobs', load: loadPage, render: renderPage};
