// Operator actions on a job. Each except resumeJob asks for confirmation.
import {captureError, get, post, remove} from './api.js';
import {confirmAction, openDialog, renderField, renderInput, renderTextArea, runAction} from './dialog.js';
import {h} from './dom.js';
import {describeShard, formatCount} from './format.js';
import {isReshard, reshardWarning} from './settings.js';
import {parseData, parseField, parseShards} from './values.js';
import {buildHref, renderNotice, showToast} from './widgets.js';

export const describePartialRun = ({dependents} = {}) =>
  `If only some shards run, hooks are skipped.${dependents ? ` These jobs follow a tick once all its shards have succeeded: ${dependents.join(', ')}.` : ''}`;
export const renderShardsField = job =>
  renderField('Shards', renderInput('shards', '', {placeholder: 'All'}), `Such as 0-3, 7. ${describePartialRun(job)}`);
export const renderDataField = (hint, text = '', props = {}) =>
  renderField('Data', renderTextArea('data', text, {placeholder: 'KEY=value', ...props}), hint);
export const parseShardsField = values => parseField('Shards', parseShards, values.shards);
export const parseDataField = values => parseField('Data', parseData, values.data);

export function openTriggerDialog(job) {
  const {name} = job;
  openDialog({
    title: `Trigger ${name}`, submitLabel: 'Run now',
    renderBody: () => [renderDataField("One KEY=value a line, or a JSON object. It is merged over the job's data."),
      renderShardsField(job)],
    async submit(values) {
      await post('jobs/-/trigger', name, {data: parseDataField(values), shards: parseShardsField(values)});
      return `Queued a run of ${name}.`;
    },
  });
}

export function describeScope({trigger, shard}, name) {
  return [shard !== undefined && describeShard(shard), trigger && `trigger ${trigger}`, name].filter(Boolean).join(' of ');
}

const pauseDescription = 'Ticks are skipped until you resume, and are not run later. Runs in flight finish, and manual runs still start.';

export function confirmPause(name, scope = {}) {
  confirmAction(`Pause ${describeScope(scope, name)}`, pauseDescription, 'Pause', async () => {
    await post('jobs/-/pause', name, scope);
    return `Paused ${describeScope(scope, name)}.`;
  });
}

export const resumeJob = (name, {trigger, shard} = {}) => runAction(async () => {
  const {changed} = await post('jobs/-/resume', name, {trigger, shard});
  if (!changed.length) throw new Error(`There is no pause of just ${describeScope({trigger, shard}, name)}. The job's page lists its pauses.`);
  return `Resumed ${describeScope({trigger, shard}, name)}.`;
});

export async function confirmSetGroupPaused(group, paused) {
  const {total, paused: pausedCount, partly_paused: partlyPausedCount, error} = await captureError(get('jobs', {group, limit: 1}));
  if (error) return showToast('error', error);
  const verb = paused ? 'Pause' : 'Resume', changeCount = paused ? total - pausedCount : pausedCount;
  const partlyPausedText = !paused && partlyPausedCount > 0 ?
    ` Pauses of single shards or triggers stay, in ${formatCount(partlyPausedCount, 'job')}: resume those on each job's page.` : '';
  const text = `This applies to the whole group of ${formatCount(total, 'job')}, whatever the list shows. ` +
    (paused ? pauseDescription : 'Jobs that were paused one by one resume too.') + partlyPausedText;
  // With nothing to change, a pause is still offered: repeating it confirms one that etcd interrupted.
  if (!paused && !changeCount) {
    return openDialog({title: `Resume the group ${group}`, renderBody: () => h('p', `No job of it is paused as a whole.${partlyPausedText}`)});
  }
  confirmAction(`${verb} the group ${group}`, text, `${verb} ${formatCount(changeCount, 'job')}`, async () => {
    const {changed} = await post(`groups/-/${verb.toLowerCase()}`, group);
    return `${verb}d ${formatCount(changed.length, 'job')}.${partlyPausedText}`;
  });
}

export function confirmInterrupt(name, key) {
  confirmAction(`Interrupt ${key ? 'this run' : 'all runs'} of ${name}`,
    'The handler is cancelled, and the tick counts as interrupted. It is not retried.', 'Interrupt', async () => {
      const {items} = await post('jobs/-/interrupt', name, {keys: key && [key]});
      const stillRunningCount = items.filter(run => !run.stopped).length;
      return `Interrupted ${formatCount(items.length, 'run')}.${stillRunningCount ? ` Still running: ${stillRunningCount}.` : ''}`;
    }, true);
}

export function confirmWithdraw(name, id) {
  const title = `Withdraw ${id ? 'this request' : 'all requests'} of ${name}`;
  confirmAction(title, 'Shards that have not begun will skip it.', 'Withdraw', async () => {
    const {items} = await post('jobs/-/withdraw', name, {ids: id && [id]});
    return `Withdrew ${formatCount(items.length, 'request')}.`;
  }, true);
}

export function confirmResetOverride({name, version, definition, origin}) {
  openDialog({
    title: `Reset ${name}`, submitLabel: 'Reset', isDestructive: true,
    renderBody: () => h('p', 'The override is dropped, and the job runs as its code declares.'),
    renderWarnings: () => isReshard(definition, origin) && renderNotice('warning', reshardWarning),
    async submit() {
      await remove('jobs/-/override', {name, version});
      return `${name} runs as declared.`;
    },
  });
}

export function confirmDeleteJob({name, queue: isQueue}) {
  const text = isQueue ? 'The queue and all its pending and failed tasks are removed permanently.' :
    'Its definition, progress, checkpoints and pending requests are removed permanently, once its runs in flight have ended.';
  confirmAction(`Delete ${name}`, text, 'Delete', async () => {
    await remove('jobs/-', {name});
    location.hash = buildHref(isQueue ? 'queues' : 'jobs');
    return `Deleting ${name}.`;
  }, true);
}
