// The dialogs that queue past ticks: a rerun, a rerun of skipped ticks, and a backfill.
import {describePartialRun, parseDataField, parseShardsField, renderDataField, renderShardsField} from './actions.js';
import {captureError, get, post} from './api.js';
import {openDialog, renderConsent, renderField, renderInput, renderSelect} from './dialog.js';
import {h} from './dom.js';
import {
  capitalize, describeShard, describeShards, formatCount, formatShortTime, formatTickTime, getZoneName, parseDateTimeInput,
} from './format.js';
import {formatData} from './values.js';

/**
 * Opens a dialog that queues past ticks. If the server rejects one as resharded, the dialog shows a warning and a
 * consent checkbox, whose value submit receives in its second argument.
 */
export function openReplayDialog({renderWarnings, submit, ...options}) {
  let isResharded = false;
  return openDialog({
    ...options,
    renderWarnings: () => [renderWarnings?.(), isResharded && renderConsent('present_shards',
      "Ticks that are older than the job's present shards keep their keys, but a shard's number may now refer to other work. A handler that deduplicates by key may then skip some of the work and do some twice.",
      'Run under the present shards anyway')],
    submit: values => submit(values, {present_shards: 'present_shards' in values}).catch(error => {
      if (!error.resharded) throw error;
      isResharded = true;
      throw new Error(`${error.partialResult ?? 'Nothing is queued.'} A tick predates the last change of its job's shards.`);
    }),
  });
}

const unfinishedOutcomes = ['running', 'retrying', 'pending', 'overdue', 'lost', 'yielded', 'cancelled', 'blocked'];

/** Says which of shards, or of all if it is empty, a rerun would run twice. current is the response of GET tick. */
function describeDuplicateWork(current, shards) {
  const countSelected = list => (list ?? []).filter(shard => !shards.length || shards.includes(shard)).length;
  const queuedCount = countSelected(current.queued);
  if (shards.length === 1) {
    const outcome = current.row?.cells[0].outcome;
    return outcome === 'succeeded' ? 'This run has already succeeded.' : queuedCount ? 'A rerun of this run is already queued or in flight.' :
      unfinishedOutcomes.includes(outcome) && 'This run has not ended: it is in flight, waiting, blocked or being recovered.';
  }
  const unfinishedCount = unfinishedOutcomes.reduce((sum, outcome) => sum + (current.counts[outcome] ?? 0), 0);
  const repairedCount = shards.length - countSelected(current.failed);
  return [
    shards.length ? repairedCount > 0 && `${formatCount(repairedCount, 'shard')} no longer failed.` : [
      current.succeeded > 0 && `Already succeeded: ${formatCount(current.succeeded, 'shard')}.`,
      unfinishedCount > 0 && `Not ended: ${formatCount(unfinishedCount, 'shard')}.`],
    queuedCount > 0 && `Already queued again: ${formatCount(queuedCount, 'shard')}.`,
  ].flat().filter(Boolean).join(' ');
}

/** Opens the dialog that reruns the given shards of tick, or all shards if the list is empty. */
export async function openRerunDialog(name, tick, shards = []) {
  const shardsLabel = shards.length ? describeShards(shards) : 'all shards', isRequestedTick = !tick.trigger;
  const loadTick = () => get('jobs/-/tick', {name, tick: tick.tick, scheduled: tick.scheduled, shard: shards[0]})
    .catch(error => error.status === 404 ? {counts: {}} : Promise.reject(error));
  let [current, job] = await Promise.all([loadTick(), get('jobs/-', {name, brief: true})].map(captureError));
  const isDataLost = !current.request_stored && tick.tick.startsWith('request-'), dataText = formatData(current.data);
  const getWarning = () => !current.error && describeDuplicateWork(current, shards);
  openReplayDialog({
    title: `Rerun ${shardsLabel} of ${name}`, submitLabel: 'Rerun',
    renderBody: () => [
      h('p', `The tick of ${formatTickTime(tick)} runs again under the same key, marked as recovered, with the shards and parameters that the job has now. `, shards.length > 0 && describePartialRun(job)),
      isRequestedTick && renderDataField(
        isDataLost ? 'The data of the original request is no longer stored. Enter it, or {} for none.' : 'That of the latest request.',
        dataText, {required: isDataLost}),
    ],
    renderWarnings: () => getWarning() && renderConsent('duplicate', `${getWarning()} A rerun does that work again.`, 'Run it again anyway'),
    async submit(values, consent) {
      current = await loadTick(); // it may have changed while the dialog was open
      if (getWarning() && !values.duplicate) throw new Error('Nothing is queued: see the warning.');
      const data = isRequestedTick && {data: parseDataField(values), at: tick.scheduled};
      await post('jobs/-/rerun', name, {tick: shards.length ? tick.key : tick.tick, shards, ...data, ...consent});
      return `Queued ${shardsLabel} of ${name} again.`;
    },
  });
}

/** Opens the dialog that reruns every tick of a history record that spans several. */
export function openSpanRerunDialog({job: name, trigger, shard, scheduled: from, through: to, passed: tickCount}) {
  openReplayDialog({
    title: `Rerun ${formatCount(tickCount, 'tick')} of ${name}`, submitLabel: `Rerun ${formatCount(tickCount, 'tick')}`,
    renderBody: () => h('p', `${capitalize(describeShard(shard))} runs each tick from ${formatShortTime(from)} to ${formatShortTime(to)}, ` +
      'oldest first, except those that have succeeded or were acknowledged since.'),
    async submit(_, consent) {
      const {queued, already_queued: alreadyQueued} =
        await post('jobs/-/failures/rerun', name, {trigger, from, to, shards: [shard], skipped: true, ...consent});
      if (!queued && !alreadyQueued) throw new Error('Nothing is queued: etcd lists none of these ticks as not run. To run them anyway, backfill the job.');
      return `Queued ${formatCount(queued + alreadyQueued, 'run')} of ${name}.`;
    },
  });
}

export function openBackfillDialog(job) {
  const {name, triggers} = job;
  const renderTimeInput = (key, required) => renderInput(key, '', {type: 'datetime-local', step: 1, required});
  openReplayDialog({
    title: `Backfill ${name}`, submitLabel: 'Backfill',
    renderBody: () => [
      h('p', 'Runs the ticks of the range, oldest first.'),
      h('div.fields', renderField('From', renderTimeInput('from', true), `In ${getZoneName()}.`),
        renderField('To', renderTimeInput('to'), 'Empty means now.')),
      renderField('Trigger', renderSelect('trigger', triggers[0].name, triggers.map(trigger => [trigger.name, trigger.name]))),
      renderShardsField(job),
      h('label.row', {key: 'repeat'}, h('input', {type: 'checkbox', name: 'repeat'}), 'Also repeat runs that have succeeded or have not ended'),
    ],
    async submit(values, consent) {
      const range = {from: parseDateTimeInput(values.from), to: values.to ? parseDateTimeInput(values.to) : undefined};
      const {items} = await post('jobs/-/backfill', name,
        {...range, trigger: values.trigger, shards: parseShardsField(values), only_incomplete: !values.repeat, ...consent});
      if (!items.length) throw new Error('Nothing is queued: every run of the range has succeeded or has not ended.');
      return `Queued ${formatCount(items.length, 'tick')} of ${name}.`;
    },
  });
}
