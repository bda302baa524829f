// The application shell: the top bar and the login form.
import {hasToken, saveToken, session} from './api.js';
import {renderField, renderInput} from './dialog.js';
import {h} from './dom.js';
import {getZoneName, isUTC, toggleUTC} from './format.js';
import {sections, showShortcuts} from './keys.js';
import {buildHref, refreshPage, renderButton, renderNotice, renderTag} from './widgets.js';

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem('shardcron theme') ?? '';
}

/** Toggles between the system's color scheme and its opposite. */
function toggleTheme() {
  const oppositeTheme = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark';
  localStorage.setItem('shardcron theme', document.documentElement.dataset.theme === oppositeTheme ? '' : oppositeTheme);
  applyTheme();
}

const renderBrand = () =>
  h('a.brand', {href: buildHref('')}, h('img', {src: 'assets/icon.svg', alt: '', width: 18, height: 18}), 'shardcron');

/** outage says why the page may be out of date, and is empty if it is live. */
export function renderTopBar(section, outage) {
  const renderToolButton = (label, title, onClick) => renderButton(label, () => {
    onClick();
    refreshPage();
  }, {class: 'quiet', title});
  return h('header.top-bar', renderBrand(), session.namespace && renderTag(session.namespace),
    h('nav', {'aria-label': 'Pages'},
      sections.map(({page, title}) => h('a', {href: buildHref(page), 'aria-current': page === section && 'page'}, title))),
    session.user?.read_only && renderTag('read-only'),
    h('span.badge', {class: outage ? 'error' : 'success'}, outage || 'live'),
    h('div.tools',
      renderToolButton(isUTC() ? 'UTC' : 'Local time', `Times are shown in ${getZoneName()}. Click to switch.`, toggleUTC),
      renderToolButton('Theme', 'Switch between light and dark', toggleTheme),
      renderToolButton('Keys', 'Keyboard shortcuts', showShortcuts),
      hasToken() && renderButton('Log out', () => dispatchEvent(new Event('logout')), {class: 'quiet', title: 'Remove the token from this browser'})));
}

export function renderLoginForm() {
  const onsubmit = event => {
    event.preventDefault();
    saveToken(event.target.elements.token.value);
    refreshPage();
  };
  return h('form.card.login', {onsubmit}, renderBrand(), h('h1', 'Log in'),
    hasToken() && renderNotice('error', 'That token was not accepted. A generated token changes each time the console starts.'),
    renderField('Token', renderInput('token', '', {type: 'password', required: true, autocomplete: 'current-password'}),
      'Open the login link that the console printed when it started, or paste its token. If the console is part of another application, log in there.'),
    h('button.primary', {type: 'submit'}, 'Log in'));
}
