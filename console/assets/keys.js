// Keyboard shortcuts. A key clicks the button whose data-key matches it.
import {openDialog} from './dialog.js';
import {h} from './dom.js';
import {buildHref, renderDefinitionList} from './widgets.js';

export const sections = [
  {key: '1', page: '', title: 'Overview'}, {key: '2', page: 'jobs', title: 'Jobs'},
  {key: '3', page: 'nodes', title: 'Nodes'}, {key: '4', page: 'history', title: 'History'},
  {key: '5', page: 'pipelines', title: 'Pipelines'}, {key: '6', page: 'queues', title: 'Queues'},
];

const shortcuts = [
  ['1 2 3 4 5 6', 'Overview, jobs, nodes, history, pipelines, queues'], ['/', 'Search'], ['j k', 'Next and previous row'],
  ['t p e', 'Trigger, pause or edit the open job'], ['g', 'Go to the grid'], ['← ↑ → ↓', 'Move in the grid'],
  ['Enter', 'Open'], ['Esc', 'Close'], ['?', 'This list'],
];

export function showShortcuts() {
  openDialog({title: 'Keyboard shortcuts',
    renderBody: () => renderDefinitionList(shortcuts.map(([keys, text]) => [keys.split(' ').map(key => [h('kbd', key), ' ']), text]))});
}

function moveRowFocus(step) {
  const rows = [...document.querySelectorAll('main [data-row]')];
  const focusedIndex = rows.findIndex(row => row.contains(document.activeElement));
  rows[focusedIndex < 0 ? 0 : focusedIndex + step]?.querySelector('a, button')?.focus();
}

function focusSearch() {
  const searchInput = document.querySelector('main input[type=search]');
  if (searchInput) return searchInput.select();
  location.hash = buildHref('jobs');
  new MutationObserver((_, observer) => {
    observer.disconnect();
    document.querySelector('main input[type=search]')?.select();
  }).observe(document.getElementById('app'), {childList: true});
}

function findKeyAction(key) {
  const section = sections.find(candidate => candidate.key === key);
  if (section) return () => location.assign(buildHref(section.page));
  const target = [...document.querySelectorAll('main [data-key]')].find(candidate => candidate.dataset.key === key);
  if (target) return () => target.click();
  return {
    '/': focusSearch, '?': showShortcuts, j: () => moveRowFocus(1), k: () => moveRowFocus(-1),
    g: () => document.querySelector('.grid [tabindex="0"]')?.focus(),
  }[key];
}

export function handleShortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector('dialog[open], .login')) return;
  let action = findKeyAction(event.key);
  if (event.target.matches('input, textarea, select')) {
    action = event.target.type === 'search' && ['Enter', 'ArrowDown'].includes(event.key) && (() => moveRowFocus(1));
  }
  if (!action) return;
  event.preventDefault();
  action();
}
