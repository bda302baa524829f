// Modal dialogs and form controls. Dialogs are outside #app, so polling does not reset their input.
import {h, render} from './dom.js';
import {localizeTimes} from './format.js';
import {refreshPage, renderButton, renderNotice, showToast} from './widgets.js';

export const closeDialogs = () => document.querySelectorAll('dialog').forEach(element => element.close());

/**
 * Opens a dialog. renderBody() returns its content, and the returned redraw() calls it again.
 * With submit it is a form: submit(values) sends the request and returns the success message.
 * If submit rejects, the dialog stays open with the error and the user's input. renderWarnings() is shown beside the buttons.
 * With reload, the dialog calls it and redraws every second until it closes.
 */
export function openDialog({
  title, renderBody, submitLabel, submit, closeLabel = submit ? 'Cancel' : 'Close', isDestructive, isWide, renderWarnings, renderExtraButtons, oninput, reload,
}) {
  closeDialogs();
  const element = document.body.appendChild(document.createElement('dialog'));
  element.classList.toggle('wide', Boolean(isWide));
  element.setAttribute('aria-label', title);
  element.onclose = () => element.remove();
  let error, isSubmitting = false, isEdited = false;

  // A browser ignores a second cancel event in a row, so the key is intercepted too.
  function keepEditedForm(event) {
    if (!isEdited || event.type === 'keydown' && event.key !== 'Escape') return;
    event.preventDefault();
    error = 'This form has changes. To discard them, choose Cancel.';
    redraw();
  }
  element.oncancel = element.onkeydown = keepEditedForm;

  function handleInput({target}) {
    isEdited ||= target.type !== 'checkbox';
    error = null;
    oninput?.(target);
  }

  async function reloadWhileOpen() {
    while (element.open) {
      if (!document.hidden) await reload();
      redraw();
      await new Promise(resolve => setTimeout(resolve, 1000));
    }
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (isSubmitting || !submit) return;
    [error, isSubmitting] = [null, true];
    redraw();
    try {
      showToast('success', await submit(getValues()));
      element.close();
    } catch (submitError) {
      if (!element.open) showToast('error', submitError.message);
      [error, isSubmitting] = [submitError.message, false];
      redraw();
    }
    refreshPage();
  }

  const getValues = () => Object.fromEntries(new FormData(element.firstChild));
  const redraw = () => render(element, h('form', {onsubmit, oninput: handleInput},
    h('h2', title),
    h('div.body.stack', renderBody()),
    h('footer.row', h('div.stack.tight.messages', renderWarnings?.(), error && renderNotice('error', localizeTimes(error))), renderExtraButtons?.(),
      renderButton(closeLabel, () => element.close(), {key: 'close', class: 'align-end', autofocus: !submit}),
      submit && h('button',
        {key: 'submit', type: 'submit', class: isDestructive ? 'danger' : 'primary', 'aria-busy': isSubmitting && 'true'}, submitLabel))));
  redraw();
  element.showModal();
  if (reload) reloadWhileOpen();
  return {redraw, markEdited() { isEdited = true; }};
}

/** Opens a confirmation dialog that calls submit. */
export const confirmAction = (title, text, submitLabel, submit, isDestructive = false, closeLabel = 'Cancel') =>
  openDialog({title, renderBody: () => h('p', text), submitLabel, submit, isDestructive, closeLabel});

/** Runs action without confirmation, and shows its result in a toast. */
export async function runAction(action) {
  await action().then(text => showToast('success', text), error => showToast('error', error.message));
  refreshPage();
}

/** Renders a warning, and a checkbox without which the form cannot be submitted. */
export const renderConsent = (name, text, label) => h('div.stack.tight', {key: name},
  renderNotice('warning', text), h('label.row', h('input', {type: 'checkbox', name, required: true}), label));

export const renderField = (label, control, hint) => h('label.field', {key: label}, h('span', label), control, hint && h('small', hint));

export const renderInput = (name, value, props = {}) => h('input', {name, value, autocomplete: 'off', spellcheck: 'false', ...props});
export const renderTextArea = (name, value, props = {}) => h('textarea', {name, value, rows: 3, spellcheck: 'false', ...props});

export function renderSelect(name, value, options, props = {}) {
  return h('select', {name, value, ...props}, options.map(([key, text]) => h('option', {value: key}, text)));
}
