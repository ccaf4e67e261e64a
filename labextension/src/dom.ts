import { showErrorMessage } from '@jupyterlab/apputils';

/** Strings become text nodes, so nothing from a kernel, a notebook or a process name is ever read as HTML. */
export function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** It ignores clicks while its action runs, and a failure is shown. */
export function button(label: string, action: () => Promise<void>, primary = false): HTMLButtonElement {
  const made = element('button', `gpucheck-button${primary ? ' gpucheck-primary' : ''}`, label) as HTMLButtonElement;
  made.addEventListener('click', () => {
    // A button that is really disabled loses the keyboard's focus, and does not get it back from a dialog.
    if (made.getAttribute('aria-disabled') !== 'true') {
      made.setAttribute('aria-disabled', 'true');
      action()
        .catch((error: Error) => showErrorMessage('gpucheck', error.message))
        .finally(() => made.removeAttribute('aria-disabled'));
    }
  });
  return made;
}

export function size(mb: number): string {
  return mb >= 1000 ? `${(mb / 1024).toFixed(1)} GB` : `${mb} MB`;
}
