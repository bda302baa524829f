// The table of run records, and the dialog of a tick.
import {canWrite, captureError, get, session} from './api.js';
import {openDialog} from './dialog.js';
import {h} from './dom.js';
import {
  capitalize, describeShard, describeShards, formatCount, formatDuration, formatNumber, formatShardName, formatShardRanges, formatTickTime,
} from './format.js';
import {openRerunDialog} from './rerun.js';
import {openResultsDialog} from './results.js';
import {openRunDialog} from './run_dialog.js';
import {openTaskDialog} from './task_dialog.js';
import {
  buildHref, renderBadge, renderButton, renderData, renderDefinitionList, renderJobLink, renderMuted, renderNodeLink, renderNotice,
  renderTable, renderTag, renderTime,
} from './widgets.js';

export const failureOutcomes = ['failed', 'abandoned', 'interrupted', 'lost'];

export const formatRunDuration = ({started, finished}) => finished && formatDuration(new Date(finished) - new Date(started));
export const renderRepairedLabel = record => record.repaired && h('div.status-text.success', 'succeeded since');

export const renderBlockersLink = (name, {tick, scheduled}) =>
  h('a', {href: buildHref('pipeline', {name, tick, until: scheduled})}, 'See what blocks it');

export function renderRunsTable(records, {hasJobColumn = true} = {}) {
  const headings = [hasJobColumn && 'Job', 'Tick', 'Shard', 'Outcome', 'Reason', 'Node', 'Started', 'Duration'].filter(Boolean);
  const openRecord = record => record.task_id ? openTaskDialog(record.job, record.task_id, record.id) :
    openRunDialog(record.job, {...record, scheduled: record.through ?? record.scheduled}, record.shard, record.id);
  return renderTable(headings, records.map(record =>
    h('tr', {key: record.id, 'data-row': true},
      hasJobColumn && h('td', renderJobLink(record.job)),
      h('td', renderButton(renderTime(record.through ?? record.scheduled), () => openRecord(record), {class: 'link'}),
        record.trigger && record.trigger !== 'default' && h('div', renderTag(record.trigger)),
        record.task_id && h('div', renderTag(record.task_id))),
      h('td.num', formatShardName(record.shard), record.shard_param && renderMuted(` ${record.shard_param.slice(0, 24)}`)),
      h('td', renderBadge(record.outcome), record.passed > 1 && ` ${formatCount(record.passed, 'tick')}`, renderRepairedLabel(record)),
      h('td.wide', {title: record.reason}, record.attempt > 1 && renderMuted(`attempt ${record.attempt} `), record.reason),
      h('td', renderNodeLink(record.node)), h('td', renderTime(record.started)), h('td.num', formatRunDuration(record)))));
}

export const formatOutcomeCounts = counts => Object.entries(counts).map(([outcome, n]) => `${formatNumber(n)}\u00a0${outcome}`).join(', ');

/** Formats a column of the grid as "2 of 300 succeeded", followed by the other outcomes. */
export function formatTickResult({succeeded: succeededCount, shards: shardCount, counts: {succeeded: _, ...otherCounts}}) {
  return [`${formatNumber(succeededCount)} of ${formatNumber(shardCount)} succeeded`, formatOutcomeCounts(otherCounts)].filter(Boolean).join(', ');
}

/** Renders the button that reruns tick.failed, if job still has those shards. A hook can be rerun only together with all shards. */
export function renderRerunFailedButton(job, tick) {
  const shards = tick.failed.some(shard => shard < 0) ? [] : tick.failed;
  const label = shards.length > 1 ? `Rerun ${formatCount(shards.length, 'shard')}` :
    `Rerun ${shards.length ? describeShards(shards) : 'the tick'}`;
  return canWrite(job) && shards.every(shard => shard < (job.broadcast ? job.definition.shards : job.shards)) &&
    renderButton(label, () => openRerunDialog(job.name, tick, shards), {class: !tick.queued && 'primary'});
}

/** Shows the outcomes of all shards at a tick. */
export function openTickDialog(job, initialTick) {
  const {name} = job;
  let tick = initialTick, reason = tick.first?.reason, error;
  openDialog({
    title: `${name} at ${formatTickTime(tick)}`,
    async reload() {
      const response = await captureError(get('jobs/-/tick', {name, tick: tick.tick, scheduled: tick.scheduled}));
      if (!(error = response.error)) [tick, reason] = [response, await fetchFullReason(response.first)];
    },
    renderBody: () => [
      error && renderNotice('warning', error),
      renderDefinitionList([
        ['Cause', tick.cause], ['Trigger', tick.trigger], ['Shards', formatTickResult(tick)],
        ['Did not finish', tick.failed && formatShardRanges(tick.failed, 60)], ['Skipped', tick.skipped && formatShardRanges(tick.skipped, 60)],
        ['Rerun queued', tick.queued && formatShardRanges(tick.queued, 60)], ['Data', renderData(tick.data)], ['Tick', h('code', tick.tick)],
      ]),
      reason && [h('h3', capitalize(describeShard(tick.failed[0]))), h('pre', reason)],
      tick.counts.blocked > 0 && renderBlockersLink(name, tick),
      session.history && h('a', {href: buildHref('history', {job: name, tick: tick.tick})}, 'See each run in the history'),
    ],
    renderExtraButtons: () => [tick.failed && renderRerunFailedButton(job, tick),
      tick.counts.succeeded > 0 && renderButton('Show results', () => openResultsDialog(name, tick), {key: 'results'}),
      canWrite(job) && renderButton('Rerun all shards', () => openRerunDialog(name, tick), {key: 'all'})],
  });
}

/** Returns the reason from the history record if there is one, since etcd keeps only a truncated copy. */
export async function fetchFullReason(cell) {
  const record = cell?.record && await captureError(get('history/runs/-', {name: cell.record}));
  return record?.outcome === cell?.outcome && record?.reason || cell?.reason;
}
