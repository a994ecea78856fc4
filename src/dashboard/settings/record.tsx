import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useLocation } from 'preact-iso/router';
import { mistake, useAction } from '../lib/api.ts';
import { Locked, TextField } from '../ui/form.tsx';
import { Alert } from '../ui/parts.tsx';
import { type Settings, SettingsForm, useDraft } from './settings.tsx';

export interface Editing<Value> {
  value: Value;
  change(changes: Partial<Value>): void;
  /** Such as `agents.researcher`. */
  field: string;
}

interface RecordFormProps<Value> {
  settings: Settings;
  group: 'agents' | 'mcp_servers';
  /** Undefined for a new one. */
  id: string | undefined;
  idField: { label: string; hint: string; placeholder: string };
  blank: Value;
  /** The page to go back to. */
  list: string;
  children(editing: Editing<Value>): VNode;
}

/** Adds, edits or removes one defined agent or one server. */
export function RecordForm<Value>({
  settings,
  group,
  id,
  idField,
  blank,
  list,
  children,
}: RecordFormProps<Value>): VNode {
  const { route } = useLocation();
  const draft = useDraft(settings);
  const removal = useAction();
  const [typedId, setTypedId] = useState('');
  const field = `${group}.${id ?? typedId.trim()}`;
  // A new one is kept under its group, so that it stays while its id is being typed.
  const kept = id ? field : group;
  const saved = draft.get<Value>(kept);
  const value = saved ?? blank;
  const lock = id && settings.locks[field];
  if (id && !saved) return <p class="notice bad">There is nothing called {id} here.</p>;

  async function save(): Promise<void> {
    if (!id && field in settings.values) throw mistake(field, 'This is taken. Choose another.');
    await settings.save({ [field]: value });
    if (!id) route(`/dashboard/${list}`);
  }

  async function remove(): Promise<void> {
    if (!confirm(`Remove ${id}?`)) return;
    await settings.save({ [field]: null });
    route(`/dashboard/${list}`);
  }

  const fields = (
    <fieldset class="form" disabled={Boolean(lock)}>
      {!id && <TextField {...idField} field={field} value={typedId} onChange={setTypedId} isCode />}
      {children({ value, field, change: (changes) => draft.set(kept, { ...value, ...changes }) })}
    </fieldset>
  );
  if (lock)
    return (
      <>
        <p>
          <Locked by={lock} />
        </p>
        {fields}
      </>
    );
  const removeButton = id && (
    <button type="button" class="danger" onClick={() => removal.run(remove)}>
      Remove
    </button>
  );
  return (
    <>
      <SettingsForm draft={draft} onSave={save} extra={removeButton}>
        {fields}
      </SettingsForm>
      <Alert failure={removal.failure} />
    </>
  );
}

/** While a list is being edited it is the line that was typed, which the server reads as it does the file's. */
export type List = string[] | string;

export function listText(list: List | undefined): string | undefined {
  return Array.isArray(list) ? list.join(', ') : list;
}
