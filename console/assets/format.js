// Formatters for times, durations, counts and shards.
import {getServerTime} from './api.js';

export const isUTC = () => localStorage.getItem('shardcron zone') === 'UTC';
export const toggleUTC = () => localStorage.setItem('shardcron zone', isUTC() ? 'local' : 'UTC');
export const getZoneName = () => isUTC() ? 'UTC' : Intl.DateTimeFormat().resolvedOptions().timeZone;

/** Formats time as 2027-01-31 09:00:00, in the selected time zone. */
export function formatTimestamp(time) {
  const date = new Date(time);
  const zoneOffsetMs = isUTC() ? 0 : date.getTimezoneOffset() * 60000;
  return new Date(date - zoneOffsetMs).toISOString().slice(0, 23).replace('T', ' ').replace('.000', '');
}

/** Converts the value of a datetime-local input, in the selected time zone, to RFC 3339. */
export const parseDateTimeInput = text => new Date(isUTC() ? `${text}Z` : text).toISOString();

/** Like formatTimestamp, without milliseconds, and without the date if it is today. */
export function formatShortTime(time) {
  const text = formatTimestamp(time).slice(0, 19);
  return text.startsWith(formatTimestamp(getServerTime()).slice(0, 10)) ? text.slice(11) : text;
}

/** Formats the time of a tick, with its trigger unless that is the default one. */
export const formatTickTime = ({scheduled, trigger}) => formatShortTime(scheduled) + (trigger && trigger !== 'default' ? ` (${trigger})` : '');

/** Converts the RFC 3339 times in a message of the server to the selected time zone, except those in a command or a run's key. */
export const localizeTimes = text => text.replace(/`[^`]*`|(?<![\w/@-])\d{4}-\d\d-\d\dT[\d:.]+Z(?!\/)/g,
  match => Date.parse(match) && !match.startsWith('`') ? formatTimestamp(match) : match);

/** Formats ms in one or two units, such as 40 ms, 2.5 s or 3 h 5 min. */
export function formatDuration(ms) {
  if (ms < 1) return '<1 ms';
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 6e4) return `${Number((ms / 1000).toFixed(ms < 1e4 ? 1 : 0))} s`;
  const units = [[864e5, 'd'], [36e5, 'h'], [6e4, 'min'], [1000, 's']];
  const [[size, unit], [minorSize, minorUnit]] = units.filter(([unitSize]) => ms >= unitSize);
  const majorCount = Math.floor(ms / size), minorCount = Math.floor(ms % size / minorSize);
  return `${majorCount} ${unit}${minorCount && majorCount < 10 ? ` ${minorCount} ${minorUnit}` : ''}`;
}

export function formatRelativeTime(time) {
  const offsetMs = new Date(time) - getServerTime();
  if (Math.abs(offsetMs) < 1000) return 'now';
  const text = formatDuration(Math.round(Math.abs(offsetMs) / 1000) * 1000);
  return offsetMs > 0 ? `in ${text}` : `${text} ago`;
}

export const formatNumber = n => n.toLocaleString('en');
export const formatCount = (n, noun) => `${formatNumber(n)} ${noun}${n === 1 ? '' : 's'}`;
export const capitalize = text => text.charAt(0).toUpperCase() + text.slice(1);

const hookNames = {'-1': 'before', '-2': 'after'};
export const formatShardName = shard => hookNames[shard] ?? String(shard);
export const describeShard = shard => shard < 0 ? `the ${hookNames[shard]} hook` : `shard ${shard}`;

/** Formats [0, 1, 2, 3, 7] as "0–3, 7", with at most limit ranges. */
export function formatShardRanges(shards, limit = 12) {
  const ranges = [];
  for (const shard of shards.toSorted((a, b) => a - b)) {
    const last = ranges.at(-1);
    if (shard > 0 && last?.[1] === shard - 1) last[1] = shard;
    else ranges.push([shard, shard]);
  }
  const parts = ranges.map(([from, to]) => from === to ? formatShardName(from) : `${from}–${to}`);
  return parts.slice(0, limit).join(', ') + (parts.length > limit ? ', …' : '');
}

export const describeShards = shards => shards.length === 1 ? describeShard(shards[0]) : `shards ${formatShardRanges(shards)}`;

/** Removes the UUID suffix from a node ID. */
export const getNodeName = id => id.replace(/.[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/, '');
