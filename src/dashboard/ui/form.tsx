import { type ComponentChildren, createContext, type VNode } from 'preact';
import { useContext, useEffect, useId, useRef, useState } from 'preact/hooks';
import type { Action, Failure } from '../lib/api.ts';
import { Icon } from './icon.tsx';
import type { Parent } from './parts.tsx';

const Failed = createContext<Failure | undefined>(undefined);

interface FormProps extends Parent {
  action: Action;
  onSubmit(): Promise<unknown>;
  /** Stands under the message of a failure. */
  footer?: ComponentChildren;
  class?: string;
}

/** A fault is shown at its field, which takes the focus. One that has no field here is shown at the foot. */
export function Form({ action, onSubmit, footer, children, class: name = 'form' }: FormProps): VNode {
  const form = useRef<HTMLFormElement>(null);
  const [rest, setRest] = useState<string[]>([]);
  const { failure } = action;

  useEffect(() => {
    const shown = [...(form.current?.querySelectorAll<HTMLElement>('[data-fault]') ?? [])].map(
      (at) => at.dataset.fault,
    );
    const faults = Object.entries(failure?.fields ?? {});
    const others = faults.filter(([field]) => !shown.includes(field)).map(([field, why]) => `${field}: ${why}`);
    setRest([...(failure && (failure.status !== 422 || faults.length === 0) ? [failure.message] : []), ...others]);
    form.current?.querySelector<HTMLElement>('[aria-invalid=true]')?.focus();
  }, [failure]);

  function submit(event: Event): void {
    event.preventDefault();
    void action.run(onSubmit);
  }

  return (
    <form ref={form} class={name} noValidate onSubmit={submit}>
      <Failed.Provider value={failure}>{children}</Failed.Provider>
      <div class="form-foot">
        {rest.length > 0 && (
          <p class="notice bad" role="alert">
            {rest.join('\n')}
          </p>
        )}
        {footer}
      </div>
    </form>
  );
}

interface Fault {
  /** For the control. */
  marks: { 'aria-invalid'?: true; 'aria-describedby': string };
  /** The fault if there is one, or else the hint. */
  note: ComponentChildren;
}

export function useFault(field: string | undefined, hint?: ComponentChildren): Fault {
  const id = useId();
  const reason = useContext(Failed)?.fields[field ?? '?'];
  return {
    marks: { 'aria-invalid': reason ? true : undefined, 'aria-describedby': id },
    note: reason ? (
      <p id={id} class="fault" role="alert" data-fault={field}>
        {reason}
      </p>
    ) : (
      <p id={id} class="hint">
        {hint}
      </p>
    ),
  };
}

export interface FieldProps {
  label: string;
  /** What the server calls it. */
  field?: string;
  value: string | undefined;
  onChange(value: string): void;
  hint?: ComponentChildren;
  placeholder?: string;
  disabled?: boolean;
}

export function TextField(props: FieldProps & { rows?: number; isCode?: boolean; isSecret?: boolean }): VNode {
  const { label, field, value = '', onChange, hint, rows, isCode, isSecret, placeholder, disabled } = props;
  const id = useId();
  const { marks, note } = useFault(field, hint);
  const shared = {
    ...{ id, value, placeholder, disabled, ...marks },
    ...(isCode && ({ class: 'mono', spellcheck: false, autocapitalize: 'off' } as const)),
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => onChange(currentTarget.value),
  };
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {rows ? (
        <textarea {...shared} rows={rows} />
      ) : isSecret ? (
        <input {...shared} type="password" />
      ) : (
        <input {...shared} autocomplete="off" />
      )}
      {note}
    </div>
  );
}

/** `options` gives each value's label. */
export function SelectField(props: FieldProps & { options: Record<string, string>; isBare?: boolean }): VNode {
  const { label, field, value = '', onChange, hint, options, disabled, isBare } = props;
  const id = useId();
  const { marks, note } = useFault(field, hint);
  return (
    <div class="field">
      <label for={id} class={isBare ? 'unseen' : undefined}>
        {label}
      </label>
      <select {...{ id, value, disabled, ...marks }} onChange={({ currentTarget }) => onChange(currentTarget.value)}>
        {Object.entries(options).map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
      {note}
    </div>
  );
}

export function Locked({ by }: { by: string }): VNode {
  return (
    <span class="locked" title={by}>
      <Icon name="lock" />
      Set by {by.split('/').at(-1)}
    </span>
  );
}
