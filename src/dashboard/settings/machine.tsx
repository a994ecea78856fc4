import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call, Failure, mistake, useAction, useFetched } from '../lib/api.ts';
import { useWarningOnLeaving } from '../lib/typing.ts';
import type { Device, NewKey, Recipe } from '../types.ts';
import { type FieldProps, Form, TextField } from '../ui/form.tsx';
import { Copyable, Fold, Page, Section } from '../ui/parts.tsx';
import { ComboField } from '../ui/suggestions.tsx';
import { type Settings, WithSettings } from './settings.tsx';

const BLANK = {
  name: '',
  device: '',
  command: '',
  workspace: '',
  title: '',
  description: '',
  statusFile: '',
  repositories: '',
};

export function MachinePage(): VNode {
  return (
    <Page
      title="Add an agent on a machine"
      up={['Tools', 'settings/tools']}
      intro="Any command-line agent can work where its files are. The machine dials out, so it needs no open port."
    >
      <WithSettings>{(settings) => <Machine settings={settings} />}</WithSettings>
    </Page>
  );
}

function Machine({ settings }: { settings: Settings }): VNode {
  const [typed, setTyped] = useState(BLANK);
  const [key, setKey] = useState<NewKey>();
  const [recipe, setRecipe] = useState<Recipe>();
  const { data: devices = [] } = useFetched<Device[]>('/devices', 2000);
  const action = useAction();
  useWarningOnLeaving(!recipe && Object.values(typed).some(Boolean));
  const [name, device] = [typed.name.trim(), typed.device.trim().toLowerCase()];
  const known = devices.find((each) => each.name === device);
  const bound = (field: keyof typeof BLANK): Pick<FieldProps, 'field' | 'value' | 'onChange'> => ({
    field,
    value: typed[field],
    onChange: (value) => setTyped({ ...typed, [field]: value }),
  });

  async function add(): Promise<void> {
    const made = await call<Recipe>('POST', '/recipe', typed);
    if (`mcp_servers.${name}` in settings.values) throw mistake('name', 'A server has this name. Choose another.');
    if (!typed.repositories.trim()) throw mistake('repositories', 'Name the repositories that may use it.');
    if (!known && key?.name !== device) {
      const making = call<NewKey>('POST', '/keys', { name: device, kind: 'device' });
      setKey(
        await making.catch((error) =>
          Promise.reject(error instanceof Failure && error.fields.name ? mistake('device', error.fields.name) : error),
        ),
      );
    }
    await settings.save({ [`mcp_servers.${name}`]: { device, repositories: typed.repositories } });
    setRecipe(made);
  }

  if (recipe)
    return (
      <Instructions
        {...{ recipe, device }}
        newKey={key?.name === device ? key : undefined}
        isUp={Boolean(known?.online && known.servers.includes(name))}
      />
    );
  const footer = (
    <div class="actions">
      <button type="submit" class="primary" disabled={action.isBusy}>
        Add it and show the commands
      </button>
    </div>
  );
  return (
    <Form action={action} onSubmit={add} footer={footer}>
      <div class="pair">
        <TextField label="Name" isCode placeholder="backend" hint="What the main agent calls it." {...bound('name')} />
        <ComboField
          label="Device"
          placeholder="laptop"
          hint="A new name gets a new key."
          choices={devices.map(({ name }) => name)}
          {...bound('device')}
        />
      </div>
      <TextField
        label="Agent command"
        isCode
        placeholder="codex exec --sandbox workspace-write 'Task: PROMPT'"
        hint="PROMPT is replaced by the task. The command goes only into the machine's own file, and is not stored here."
        {...bound('command')}
      />
      <div class="pair">
        <TextField
          label="Workspace folder"
          isCode
          placeholder="/srv/app"
          hint="Where the command runs."
          {...bound('workspace')}
        />
        <TextField
          label="Repositories"
          isCode
          placeholder="acme/backend"
          hint="Those that may use it. It runs outside the sandbox."
          {...bound('repositories')}
        />
      </div>
      <div class="pair">
        <TextField label="Title" placeholder="Codex (backend)" {...bound('title')} />
        <TextField
          label="Status file"
          isCode
          placeholder=".agent_status"
          hint="Optional. Its lines show as progress, if the command's prompt asks for them."
          {...bound('statusFile')}
        />
      </div>
      <TextField
        label="Description"
        rows={2}
        hint="The main agent chooses by this. Write it as a job description."
        {...bound('description')}
      />
    </Form>
  );
}

function Instructions({
  recipe,
  device,
  newKey,
  isUp,
}: {
  recipe: Recipe;
  device: string;
  newKey?: NewKey;
  isUp: boolean;
}): VNode {
  return (
    <>
      <Section
        title={`1. On ${device}, put this in ~/.config/daiv/bridge.yml`}
        intro="If the file has servers already, add this one to them."
      >
        <Copyable text={recipe.file} />
      </Section>
      <Section
        title="2. Start the bridge"
        intro={
          newKey
            ? 'The key is shown only this once.'
            : `Use the key that ${device} has already, and stop its running bridge first.`
        }
      >
        <Copyable text={`DAIV_BRIDGE_URL=${recipe.url} DAIV_BRIDGE_KEY=${newKey?.text ?? 'KEY'} daiv bridge`} />
      </Section>
      <p class={`notice ${isUp ? 'good' : ''}`} role="status">
        {isUp ? `${device} is online, and offers the agent.` : `Waiting for ${device} to connect…`}
      </p>
      <Fold class="fold" summary="Without a bridge">
        {() => (
          <>
            <p class="muted">
              If the bot can reach the machine, set DAIV_MCP_AGENT_TOKEN there and run this. Then name its address and
              token in the settings file.
            </p>
            <Copyable text={recipe.command} />
          </>
        )}
      </Fold>
    </>
  );
}
