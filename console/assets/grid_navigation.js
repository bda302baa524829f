// The controls that move the grid through time.
import {get} from './api.js';
import {h} from './dom.js';
import {getZoneName, parseDateTimeInput} from './format.js';
import {openRunDialog} from './run_dialog.js';
import {openTickDialog} from './runs.js';
import {renderButton, setQuery, showToast} from './widgets.js';

const showPage = changes => setQuery({until: '', after: '', tick: '', ...changes});

/** Returns the last instant of a date or minute in the selected time zone, or undefined if text has another form. */
function parseEndTime(text) {
  const [, date, minute = '23:59', second = '59'] = text.match(/^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d)(?::(\d\d))?)?$/) ?? [];
  if (!date) return undefined;
  if (!new Date(`${date}T${minute}:${second}Z`).toJSON()?.startsWith(date)) throw new Error(`"${text}" is not a valid date and time.`);
  return parseDateTimeInput(`${date}T${minute}:${second}.999`);
}

async function jumpTo(job, text) {
  const until = parseEndTime(text);
  if (until || !text) return showPage({until});
  const tick = await get('jobs/-/tick', {name: job.name, tick: text}).catch(error => {
    throw error.status === 404 ? new Error(`${error.message}. Give a run's key, or a date such as 2027-01-31 09:00.`) : error;
  });
  showPage({until: tick.scheduled, shard: tick.row && job.shards > 24 ? tick.row.shard : '', offset: ''});
  if (tick.row) openRunDialog(job.name, tick, tick.row.shard);
  else openTickDialog(job, tick);
}

export function renderGridNavigation(job, {ticks, has_older: hasOlder, has_newer: hasNewer}, query) {
  const onsubmit = event => {
    event.preventDefault();
    jumpTo(job, event.target.elements.target.value.trim()).catch(error => showToast('error', error.message));
  };
  const showOlder = () => showPage({until: new Date(Date.parse(ticks[0].scheduled) - 1).toISOString()});
  return h('form.row', {key: 'navigation', onsubmit},
    h('input.jump', {
      name: 'target', placeholder: 'Go to a date or key', 'aria-label': 'Go to a date or key', autocomplete: 'off', enterkeyhint: 'go',
      title: `Such as 2027-01-31 or 2027-01-31 09:00, in ${getZoneName()}, or a run's key`,
    }),
    renderButton('Older', showOlder, {disabled: !hasOlder}),
    renderButton('Newer', () => showPage({after: ticks.at(-1)?.scheduled ?? query.until}), {disabled: !hasNewer}),
    renderButton('Latest', () => showPage(), {disabled: !hasNewer}));
}
