// The dialog of one shard's run, which reloads itself while it is open.
import {confirmInterrupt, confirmPause, resumeJob} from './actions.js';
import {canWrite, captureError, get, getServerTime, session} from './api.js';
import {renderRunActivity} from './attention.js';
import {closeDialogs, openDialog} from './dialog.js';
import {h} from './dom.js';
import {capitalize, describeShard, formatCount, formatDuration, formatTickTime, formatTimestamp} from './format.js';
import {openRerunDialog, openSpanRerunDialog} from './rerun.js';
import {loadResults, renderRunResult} from './results.js';
import {formatRunDuration, renderBlockersLink, renderRepairedLabel, renderRunsTable} from './runs.js';
import {renderBadge, renderButton, renderData, renderDefinitionList, renderMuted, renderNodeLink, renderNotice} from './widgets.js';

function listRecordFields(record) {
  const startDelayMs = record.due && new Date(record.started) - new Date(record.due);
  return [
    ['Node', renderNodeLink(record.node)],
    ['Not run', record.passed &&
      `${formatCount(record.passed, 'tick')}, ${formatTimestamp(record.scheduled)} to ${formatTimestamp(record.through)}`],
    ['Started', !record.passed &&
      [formatTimestamp(record.started), startDelayMs > 0 && renderMuted(` · ${formatDuration(startDelayMs)} after it was due`)]],
    ['Duration', formatRunDuration(record)],
    ['Attempt', record.attempt && [record.attempt, record.recovered && renderMuted(' · recovered: it may have been started before')]],
    ['Coalesces', record.missed && formatCount(record.missed, 'earlier tick')],
    ['Key', h('code', record.key)],
  ];
}

/**
 * Loads the run's current state from etcd, and from the history the record recordId or else the latest. Each part may be {error}.
 * The result is taken from previousRun unless the shard has succeeded again since, because the server reads those of all shards.
 */
async function loadRun(name, tick, shard, recordId, previousRun) {
  const [current, job, attempts] = await Promise.all([
    get('jobs/-/tick', {name, tick: tick.tick, scheduled: tick.scheduled, shard}), get('jobs/-', {name, brief: true}),
    session.history ? get('history/runs', {job: name, tick: tick.tick, shard, limit: 20}) : Promise.resolve({}),
  ].map(captureError));
  const {status, cells: [cell] = [{}]} = current.row ?? {};
  const id = recordId ?? cell.record;
  const record = id ? await captureError(get('history/runs/-', {name: id})) : {};
  const flight = status?.flight?.key.split('/')[1] === tick.tick ? status.flight : undefined;
  const hasResult = cell.outcome === 'succeeded' && !flight && (!recordId || recordId === cell.record);
  const isResultCurrent = previousRun?.result && !previousRun.result.error && previousRun.status?.counts.succeeded === status?.counts.succeeded;
  const result = hasResult && (isResultCurrent ? previousRun.result : await loadResults(name, tick, shard));
  return {current, job, attempts, status, cell, record, flight, result};
}

/** Says what has become of the run, if the displayed outcome could suggest that it needs a rerun. */
function describeCurrentState(outcome, {cell, flight, current, job}, shard) {
  if (outcome === 'lost' && flight) {
    return job.definition?.delivery === 'at-most-once' ? 'Its node was lost. The next owner will record the run as abandoned.' :
      `This run is being recovered: ${flight.waiting ? 'it waits for its next owner' : 'another attempt is in flight'}. It needs no rerun.`;
  }
  if (outcome === 'lost' && cell.outcome === 'succeeded') return 'This run has succeeded since. It needs no rerun.';
  if (outcome === 'blocked') {
    return ['This run starts by itself once its upstream has succeeded. It needs no rerun. ', job.name && renderBlockersLink(job.name, current)];
  }
  if (flight?.waiting) return 'No handler is running it now: it waits for a retry or for a new owner.';
  return outcome !== 'running' && current.queued?.includes(shard) && 'A rerun is queued or in flight.';
}

export function renderOutput(record) {
  return [
    h('div.row', {key: 'output heading'}, h('h3', 'Output'),
      record.output_offset > 0 && h('span.status-text.warning', `The first ${formatCount(record.output_offset, 'character')} were cut.`)),
    record.output ? h('pre.output', {key: 'output', tabindex: 0, 'data-follow': true}, record.output) : renderMuted('None so far.'),
  ];
}

function renderRun(run, tick, shard, recordId) {
  const {current, attempts, status, cell, record, flight} = run;
  const isFlightRunning = flight && !flight.waiting;
  const outcome = (recordId ? record.outcome : isFlightRunning ? 'running' : cell.outcome) ?? 'unknown';
  const reason = record.outcome === outcome ? record.reason : cell.outcome === outcome && cell.reason;
  const started = outcome === 'running' && (record.outcome === 'running' ? record.started : flight?.started);
  const stateText = describeCurrentState(outcome, run, shard), error = current.error ?? record.error ?? attempts.error;
  return [
    h('div.row', {key: 'outcome'}, renderBadge(outcome), renderRepairedLabel(record),
      started && h('span.num.elapsed', `for ${formatDuration(Math.max(0, getServerTime() - new Date(started)))}`),
      renderMuted(`cause: ${tick.cause}`)),
    outcome === 'running' && isFlightRunning && h('div.run-progress', {key: 'progress'}, renderRunActivity(flight)),
    stateText && renderNotice('running', stateText), error && renderNotice('warning', error),
    reason && h('pre.reason', {key: 'reason'}, reason),
    renderDefinitionList([['Parameter', record.shard_param ?? status?.param], ['Data', renderData(current.data)],
      ...record.id ? listRecordFields(record) : [['Owner now', status && renderNodeLink(status.node)]]]),
    run.result && renderRunResult(run.result),
    (record.output || record.outcome === 'running') && renderOutput(record),
    attempts.items?.length > 1 &&
      [h('h3', 'All attempts, latest first'), h('div.card', {key: 'attempts'}, renderRunsTable(attempts.items, {hasJobColumn: false}))],
    !session.history && renderMuted('With a history database, the output, the duration and each attempt would show here.'),
  ];
}

function renderRunButtons({current, job, status, cell, record, flight}, tick, shard, recordId) {
  if (!canWrite(job)) return null;
  const {name} = job, isSpan = recordId && record.passed > 1 && record.trigger;
  const isPresentShard = job.broadcast ? Boolean(status?.node) : shard >= 0 && shard < job.shards, isPaused = job.pauses?.some(pause => pause.shard === shard && !pause.trigger);
  const needsRerun = ['failed', 'abandoned', 'interrupted'].includes(cell.outcome) && !current.queued?.includes(shard);
  return [
    isPresentShard && isSpan && job.format > 1 &&
      renderButton(`Rerun ${formatCount(record.passed, 'tick')}`, () => openSpanRerunDialog(record), {key: 'span'}),
    isPresentShard && !isSpan && !flight &&
      renderButton('Rerun this shard', () => openRerunDialog(name, tick, [shard]), {key: 'rerun', class: needsRerun && 'primary'}),
    flight && renderButton('Interrupt', () => confirmInterrupt(name, flight.key), {key: 'interrupt'}),
    isPresentShard && status && (isPaused ? renderButton('Resume this shard', () => resumeJob(name, {shard}).then(closeDialogs)) :
      status.state !== 'paused' && renderButton('Pause this shard', () => confirmPause(name, {shard}))),
  ];
}

/** Shows one shard's run of tick: the history record recordId or, without one, whichever attempt is the latest. */
export function openRunDialog(name, tick, shard, recordId) {
  let run;
  openDialog({
    title: `${capitalize(describeShard(shard))} of ${name} at ${formatTickTime(tick)}`, isWide: true,
    async reload() {
      run = await loadRun(name, tick, shard, recordId, run);
    },
    renderBody: () => run ? renderRun(run, tick, shard, recordId) : renderMuted('Loading…'),
    renderExtraButtons: () => run && renderRunButtons(run, tick, shard, recordId),
  });
}
