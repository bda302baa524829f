// The editable settings of a job and of its triggers, and their conversion to and from the text of form controls.
import {formatTimestamp, parseDateTimeInput} from './format.js';
import {formatData, formatGoDuration, parseCount, parseData, parseDuration, parseField} from './values.js';

const textCodec = {format: value => value ?? '', parse: text => text};
const trimmedCodec = {...textCodec, parse: text => text.trim()};
const integerCodec = {format: value => String(value || ''), parse: parseCount};
const durationCodec = {format: formatGoDuration, parse: parseDuration};
const dataCodec = {format: formatData, parse: parseData, rowCount: 2, placeholder: 'KEY=value'};
const timeCodec = {
  format: time => time ? formatTimestamp(time).replace(' ', 'T') : '', parse: text => text ? parseDateTimeInput(text) : undefined,
  type: 'datetime-local',
};
const newListCodec = (separator, pattern) =>
  ({format: items => (items ?? []).join(separator), parse: text => text.split(pattern).map(item => item.trim()).filter(Boolean)});
const commaListCodec = newListCodec(', ', /[,，]/);

function parseShardCount(text) {
  if (!parseCount(text)) throw new Error('must be at least 1; to stop a job, pause it');
  return parseCount(text);
}

// A key is a path into the job's JSON. isStoredOnly marks the settings that an override cannot change.
export const basicSettings = [
  {...trimmedCodec, key: 'name', label: 'Name', isCreateOnly: true, required: true},
  {...trimmedCodec, key: 'handler', label: 'Handler', isStoredOnly: true, required: true, list: 'handlers'},
  {...trimmedCodec, key: 'group', label: 'Group', isStoredOnly: true},
  {...trimmedCodec, key: 'description', label: 'Description', isStoredOnly: true},
  {...trimmedCodec, key: 'cron', label: 'Cron', placeholder: 'None', class: 'code'},
  {...trimmedCodec, key: 'time_zone', label: 'Time zone', placeholder: 'UTC', list: 'zones'},
  {...integerCodec, key: 'shards', label: 'Shards', parse: parseShardCount},
  {...trimmedCodec, key: 'shard_params', label: 'Shard parameters', placeholder: 'Such as 0=east,1=west'},
  {...durationCodec, key: 'timeout_ns', label: 'Timeout', placeholder: 'None'},
  {...integerCodec, key: 'retry.max', label: 'Retries', placeholder: '0'},
];

export const advancedSettings = [
  {...durationCodec, key: 'retry.backoff_ns', label: 'First retry after', placeholder: '1s'},
  {...durationCodec, key: 'retry.max_backoff_ns', label: 'Longest retry delay', placeholder: '1m'},
  {...textCodec, key: 'param', label: 'Parameter', rowCount: 2},
  {...dataCodec, key: 'data', label: 'Data'},
  {...textCodec, key: 'misfire', label: 'Late ticks', format: value => value ?? 'coalesce',
    options: [['coalesce', 'Run the latest once'], ['all', 'Run each in order'], ['skip', 'Skip them']]},
  {...durationCodec, key: 'deadline_ns', label: 'Deadline', placeholder: 'None', isStoredOnly: true},
  {...durationCodec, key: 'ttl_after_finished_ns', label: 'Delete once finished for', placeholder: 'Never', isStoredOnly: true},
  {key: 'resolve_on_success', label: 'A failure is resolved by', isStoredOnly: true,
    options: [['rerun', 'A rerun or an acknowledgement'], ['success', 'The next success too']],
    format: isSet => isSet ? 'success' : 'rerun', parse: text => text === 'success'},
  {...integerCodec, key: 'max_concurrent', label: 'Runs at once on a node', placeholder: 'No limit'},
  {...trimmedCodec, key: 'strategy', label: 'Strategy', placeholder: 'Even', list: 'strategies'},
];

export const exclusionSettings = [
  {...commaListCodec, key: 'exclude.dates', label: 'Not on dates', placeholder: '2027-10-01, 2027-10-02'},
  {...commaListCodec, key: 'exclude.yearly', label: 'Not on days of each year', placeholder: '12-25, 01-01'},
  {...commaListCodec, key: 'exclude.weekdays', label: 'Not on weekdays', placeholder: 'sat, sun'},
  {...commaListCodec, key: 'exclude.windows', label: 'Not at times of day', placeholder: '22:00-06:00'},
  {...newListCodec('\n', '\n'), key: 'exclude.crons', label: 'Not when a cron matches', placeholder: 'One a line', rowCount: 1},
];

export const triggerSettings = [
  {...trimmedCodec, key: 'name', label: 'Name'},
  {...trimmedCodec, key: 'cron', label: 'Cron', class: 'code'},
  {...durationCodec, key: 'every_ns', label: 'Or every', placeholder: 'Such as 90s or 2d'},
  {...timeCodec, key: 'at', label: 'Or once at'},
];

export const advancedTriggerSettings = [
  {...timeCodec, key: 'start', label: 'Start'}, {...timeCodec, key: 'end', label: 'End'},
  {...trimmedCodec, key: 'time_zone', label: 'Time zone', placeholder: "The job's", list: 'zones'},
  {...integerCodec, key: 'count', label: 'Number of ticks', placeholder: 'No limit'},
  {...dataCodec, key: 'data', label: 'Data'}, ...exclusionSettings,
];

export const jobSettings = [...basicSettings, ...advancedSettings, ...exclusionSettings];
export const allTriggerSettings = [...triggerSettings, ...advancedTriggerSettings];

export const formatSetting = ({key, format}, object) => format(key.split('.').reduce((value, name) => value?.[name], object));

/** Returns a copy of object with the edited texts, which are keyed by prefix + key. A setting whose text is unchanged keeps its value. */
export function applyEdits(object, settings, texts, prefix = '') {
  const result = structuredClone(object);
  for (const setting of settings) {
    const text = texts.get(prefix + setting.key), [name, fieldName] = setting.key.split('.');
    if (text === undefined || text === formatSetting(setting, object)) continue;
    const value = parseField(setting.label, setting.parse, text);
    result[name] = fieldName ? {...result[name], [fieldName]: value} : value;
  }
  return result;
}

const formatTrigger = trigger => `${trigger.name}: ${allTriggerSettings.slice(1).filter(setting => formatSetting(setting, trigger))
  .map(setting => `${setting.label.replace('Or ', '').toLowerCase()} ${formatSetting(setting, trigger)}`).join('; ')}`;
const triggersSetting = {key: 'triggers', label: 'Further triggers', format: triggers => (triggers ?? []).map(formatTrigger).join('\n')};

/** Lists the settings in which two jobs differ, each with its key, label, and text before and after. */
export const listDifferences = (beforeJob, afterJob) => [...jobSettings, triggersSetting]
  .map(setting => ({...setting, before: formatSetting(setting, beforeJob), after: formatSetting(setting, afterJob)}))
  .filter(({before, after}) => before !== after);

const retryFields = ['max', 'backoff_ns', 'max_backoff_ns'];

/** Returns origin with override applied, even if the leader ignores that override as invalid. */
export function applyOverride({origin, override = {}}) {
  const {retry_inherits: inherits, ...overridden} = override;
  const getRetryField = name => (override.retry && !inherits?.[name] ? override : origin).retry?.[name];
  return {...origin, ...overridden, retry: Object.fromEntries(retryFields.map(name => [name, getRetryField(name)]))};
}

/** Returns the override that gives draft. A setting that is unchanged stays overridden or not, and one set to its declared value follows the code. */
export function buildOverride(job, draft) {
  const override = {...job.override};
  const differsFromOrigin = prefix => listDifferences(job.origin, draft).some(({key}) => key === prefix || key.startsWith(`${prefix}.`));
  const inherits = override.retry ? {...override.retry_inherits} : Object.fromEntries(retryFields.map(name => [name, true]));
  for (const {key} of listDifferences(applyOverride(job), draft)) {
    if (key.startsWith('retry.')) inherits[key.slice('retry.'.length)] = !differsFromOrigin(key);
    else if (!key.startsWith('exclude.')) override[key] = differsFromOrigin(key) ? draft[key] : undefined;
  }
  const overridesRetry = retryFields.some(name => !inherits[name]);
  Object.assign(override, {retry: overridesRetry ? draft.retry : undefined, retry_inherits: overridesRetry ? inherits : undefined});
  if (draft.cron && differsFromOrigin('exclude')) { // an override can hold exclusions only in a trigger
    Object.assign(override, {cron: '', triggers: [{name: 'default', cron: draft.cron, exclude: draft.exclude}, ...draft.triggers]});
  }
  return override;
}

export const reshardWarning = 'This reshards the job: the old shards finish first, and their checkpoints are discarded.';
export const isReshard = (beforeJob, afterJob) => listDifferences(beforeJob, afterJob).some(({key}) => ['shards', 'shard_params'].includes(key));
