import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';

const PLACES: Record<string, string> = { c: 'chat', r: 'runs', s: 'skills', a: 'configuration/agent' };

const HELP = {
  'g c': 'New chat',
  'g r': 'Runs',
  'g s': 'Skills',
  'g a': "The agent's models",
  'j, k': 'Next or previous row',
  '/': 'Write a message',
  Enter: 'Send it',
  'Shift Enter': 'Start a new line',
  '?': 'This list',
};

export function Shortcuts(): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    let last = '';
    function onKey(event: KeyboardEvent): void {
      const { key, target, ctrlKey, metaKey, altKey } = event;
      if (ctrlKey || metaKey || altKey || (target instanceof Element && target.matches('input, textarea, select')))
        return;
      if (dialog.current?.closest('[hidden]')) return; // behind the sign-in page
      const place = last === 'g' && PLACES[key];
      const composer = key === '/' && document.querySelector<HTMLElement>('.composer textarea');
      last = key;
      // By its link, so that a form with unsaved changes can ask first.
      if (place) document.querySelector<HTMLElement>(`nav a[href="/dashboard/${place}"]`)?.click();
      else if (composer) composer.focus();
      else if (key === 'j' || key === 'k') moveBy(key === 'j' ? 1 : -1);
      else if (key === '?') dialog.current?.showModal();
      else return;
      event.preventDefault();
    }
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);

  return (
    <>
      <button
        type="button"
        class="quiet wide-only"
        title="Keyboard shortcuts"
        aria-label="Keyboard shortcuts"
        onClick={() => dialog.current?.showModal()}
      >
        ?
      </button>
      <dialog ref={dialog} class="card padded" aria-label="Keyboard shortcuts">
        <h2>Keyboard shortcuts</h2>
        <dl class="shortcuts">
          {Object.entries(HELP).map(([keys, does]) => (
            <div key={keys}>
              <dt>{does}</dt>
              <dd>
                <kbd>{keys}</kbd>
              </dd>
            </div>
          ))}
        </dl>
        <button type="button" onClick={() => dialog.current?.close()}>
          Close
        </button>
      </dialog>
    </>
  );
}

function moveBy(step: number): void {
  const rows: Element[] = [...document.querySelectorAll('main .row-link, main summary')];
  const next = rows[Math.max(rows.indexOf(document.activeElement ?? document.body) + step, 0)];
  if (next instanceof HTMLElement) next.focus();
}
