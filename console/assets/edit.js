// The editor of a job. A stored job is replaced; a declared one is overridden.
import {captureError, get, post, put} from './api.js';
import {openDialog, renderConsent, renderField, renderInput, renderSelect, renderTextArea} from './dialog.js';
import {h} from './dom.js';
import {formatRelativeTime, formatShortTime, getZoneName} from './format.js';
import {
  advancedSettings, advancedTriggerSettings, allTriggerSettings, applyEdits, applyOverride, basicSettings, buildOverride, exclusionSettings,
  formatSetting, isReshard, jobSettings, listDifferences, reshardWarning, triggerSettings,
} from './settings.js';
import {buildHref, renderButton, renderMuted, renderNotice} from './widgets.js';

const builtinStrategies = ['AVG_ALLOCATION', 'ODEVITY', 'ROUND_ROBIN'];

function renderSettings(settings, object, {declaredJob, prefix = ''}) {
  return h('div.fields', settings.map(setting => {
    const {key, label, rowCount, options, placeholder, required, list, type} = setting;
    const name = prefix + key, value = formatSetting(setting, object), declaredValue = declaredJob && formatSetting(setting, declaredJob);
    const props = {placeholder, required, list, type, step: type && 'any', class: setting.class};
    const element = options ? renderSelect(name, value, options) : rowCount ? renderTextArea(name, value, {...props, rows: rowCount}) :
      renderInput(name, value, props);
    return renderField(label, element, declaredJob && declaredValue !== value && `Declared: ${declaredValue || 'none'}`);
  }));
}

function renderPreview(preview) {
  if (!preview) return null;
  const renderTrigger = ({name, description, next: times}) => h('div', {key: name}, h('h3', description),
    times.length ? h('p.num', times.slice(0, 4).map(formatShortTime).join('  ·  ')) : renderMuted('It has no more ticks.'),
    times.length > 0 && renderMuted(`The first is ${formatRelativeTime(times[0])}. Times are in ${getZoneName()}.`));
  if (preview.problem) return renderNotice('warning', preview.problem);
  return renderNotice('neutral',
    preview.triggers.length ? h('div.stack.tight', preview.triggers.map(renderTrigger)) : 'With no schedule, it runs only on request.');
}

/** Lists the names that draft introduces and that no node is known to have. handlers is undefined until it has loaded. */
function listUnknownNames(job, draft, handlers) {
  const {handler, strategy} = draft;
  return [
    handler && handler !== job.handler && handlers && !handlers.includes(handler) &&
      `No live node offers the handler "${handler}", so the job will not run until one does. Offered: ${handlers.join(', ') || 'none'}.`,
    strategy && strategy !== job.strategy && !builtinStrategies.includes(strategy) &&
      `The strategy "${strategy}" works only if the nodes register it. Built in: ${builtinStrategies.join(', ')}.`,
  ].filter(Boolean);
}

/** Opens a form that shows job, and passes its edited copy to save. runningJob is the definition in force, if there is one. */
function openEditor({title, intro, submitLabel, job, declaredJob, runningJob, isEditable, save}) {
  const editedTexts = new Map();
  let triggerRows = (job.triggers ?? []).map((trigger, i) => ({trigger, prefix: `trigger${i}.`}));
  let nextTriggerIndex = triggerRows.length, draft = job, preview, handlers, latestPreviewId = 0;

  function buildDraft() {
    draft = applyEdits(job, jobSettings, editedTexts);
    draft.triggers = triggerRows.map(({trigger, prefix}) => applyEdits(trigger, allTriggerSettings, editedTexts, prefix));
    if (!draft.cron) delete draft.exclude; // it applies only to the cron, and its controls are hidden
    return draft;
  }

  async function updatePreview() {
    const previewId = ++latestPreviewId;
    let response;
    try {
      buildDraft();
      form.redraw();
      response = await post('preview', undefined, {...draft, name: draft.name || 'new'});
    } catch (error) {
      response = {problem: error.message};
    }
    if (previewId !== latestPreviewId) return;
    preview = response;
    form.redraw();
  }

  function setTriggerRows(rows) {
    triggerRows = rows;
    form.markEdited();
    updatePreview();
  }

  const renderJobSettings = settings => renderSettings(settings.filter(isEditable), job, {declaredJob});
  const renderTriggerRow = row => h('div.card.padded.stack.tight', {key: row.prefix},
    renderSettings(triggerSettings, row.trigger, row),
    h('details', h('summary', 'Start, end, data and exclusions'), renderSettings(advancedTriggerSettings, row.trigger, row)),
    renderButton('Remove trigger', () => setTriggerRows(triggerRows.filter(other => other !== row)), {class: 'quiet align-end'}));
  const renderDatalist = (id, values) => h('datalist', {id, key: id}, values.map(value => h('option', {value})));

  const form = openDialog({
    title, submitLabel, isWide: true,
    oninput({name, value}) {
      editedTexts.set(name, value);
      updatePreview();
    },
    async submit(values) {
      await handlersLoaded;
      if (listUnknownNames(job, buildDraft(), handlers).length && !values.unknown_names) throw new Error('Not saved: see the warning.');
      return save(draft);
    },
    renderBody: () => [
      intro, renderJobSettings(basicSettings),
      h('details', {key: 'exclusions', hidden: !draft.cron, open: Boolean(job.exclude)},
        h('summary', 'Exclusions from the cron'), renderJobSettings(exclusionSettings)),
      h('details', {key: 'triggers', open: job.triggers?.length > 0}, h('summary', `Further triggers (${triggerRows.length})`),
        h('div.stack.tight', triggerRows.map(renderTriggerRow), h('div.row', {key: 'add'},
          renderButton('Add trigger', () => setTriggerRows([...triggerRows, {trigger: {}, prefix: `trigger${nextTriggerIndex++}.`}])),
          renderMuted(`Times are in ${getZoneName()}.`)))),
      h('details', {key: 'advanced'}, h('summary', 'More settings'), renderJobSettings(advancedSettings)),
      h('div.stack.tight.preview', {key: 'preview', 'aria-live': 'polite'}, renderPreview(preview)),
      renderDatalist('zones', ['UTC', ...Intl.supportedValuesOf('timeZone')]), renderDatalist('handlers', handlers ?? []),
      renderDatalist('strategies', builtinStrategies),
    ],
    renderWarnings() {
      const unknownNames = listUnknownNames(job, draft, handlers);
      return [runningJob && isReshard(runningJob, draft) && renderNotice('warning', reshardWarning),
        job.cron && job.exclude && !draft.cron && renderNotice('warning', 'The exclusions are dropped with the cron.'),
        unknownNames.length > 0 && renderConsent('unknown_names', unknownNames.join('\n'), 'Save anyway')];
    },
  });
  const handlersLoaded = captureError(get('nodes', {holds: 0})).then(nodes => {
    handlers = nodes.handlers;
    form.redraw();
  });
  updatePreview();
}

export function openCreateDialog() {
  openEditor({
    title: 'New job', submitLabel: 'Create', job: {shards: 1}, isEditable: () => true,
    intro: h('p.muted', 'A stored job runs a handler that the nodes offer by name.'),
    async save(job) {
      await post('jobs', undefined, {jobs: [job]});
      location.hash = buildHref('job', {name: job.name});
      return `Created ${job.name}.`;
    },
  });
}

/** Returns the error to show for a 409: if someone else has edited job since it was read, the settings that they changed. */
async function explainConflict(job, error) {
  const current = await captureError(get('jobs/-', {name: job.name, brief: true}));
  if (current.error || current.version === job.version) return error;
  const changes = listDifferences(applyOverride(job), applyOverride(current))
    .map(({label, before, after}) => `${label}: ${before || 'none'} → ${after || 'none'}`);
  return new Error(['Not saved: the job was edited after you opened this form.', ...changes, 'Cancel, and edit it again.'].join('\n'));
}

export function openEditDialog(job) {
  const {name, version, stored, definition, origin} = job, shownJob = applyOverride(job);
  const isOverrideIgnored = listDifferences(definition, shownJob).some(({key}) => !key.startsWith('exclude.'));
  openEditor({
    title: `Edit ${name}`, submitLabel: stored ? 'Save' : 'Save override', job: shownJob, declaredJob: !stored && origin, runningJob: definition,
    intro: isOverrideIgnored ?
      renderNotice('warning', 'This shows the override, which is ignored because it does not fit the declared job. Saving puts all of it in force.') :
      h('p.muted', stored ? 'The job keeps its progress and its pauses.' :
        'Code declares this job. What you change here overrides it, across deploys, until you reset it.'),
    isEditable: setting => !setting.isCreateOnly && (stored || !setting.isStoredOnly),
    async save(draft) {
      try {
        if (stored) await put('jobs/-', name, {job: draft, version});
        else await put('jobs/-/override', name, {override: buildOverride(job, draft), version});
      } catch (error) {
        throw error.status === 409 ? await explainConflict(job, error) : error;
      }
      return stored ? `Saved ${name}.` : `Saved the override of ${name}.`;
    },
  });
}
